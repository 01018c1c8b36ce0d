#include "lib/analysis/quality/summary.h"
#include "ui/views/refresher.h"
#include "ui/views/view.h"
#include "ui/views/views.h"

enum
{
  VALUE_CHARS = 90,
};

typedef struct
{
  Profile *profile;
  GArray *rows; /* of SummaryRow */
} Report;

G_DECLARE_FINAL_TYPE (SummaryView, summary_view, STASHPROF, SUMMARY_VIEW, GtkScrolledWindow)

struct _SummaryView
{
  GtkScrolledWindow parent;
  GtkGrid *grid;

  Session *session;
  Refresher *refresher;
  GArray *rows; /* what is on the screen, or NULL */
  guint n_grid_rows;
};

G_DEFINE_TYPE (SummaryView, summary_view, GTK_TYPE_SCROLLED_WINDOW)

static void
report_work (gpointer data)
{
  Report *report = data;

  report->rows = summary_new (report->profile);
}

static void
report_free (gpointer data)
{
  Report *report = data;

  profile_unref (report->profile);
  g_clear_pointer (&report->rows, g_array_unref);
  g_free (report);
}

static gpointer
prepare_report (GtkWidget *widget)
{
  const Report report = { .profile =
                              profile_ref (session_get_profile (STASHPROF_SUMMARY_VIEW (widget)->session)) };

  return g_memdup2 (&report, sizeof report);
}

static void
add_grid_row (SummaryView *self)
{
  GtkWidget *key = g_object_new (GTK_TYPE_LABEL, "visible", true, "xalign", 0.0, "yalign", 0.0, "ellipsize",
                                 PANGO_ELLIPSIZE_MIDDLE, "width-chars", 18, "max-width-chars", 28, NULL);
  GtkWidget *value =
      g_object_new (GTK_TYPE_LABEL, "visible", true, "xalign", 0.0, "selectable", true, "wrap", true,
                    "wrap-mode", PANGO_WRAP_WORD_CHAR, "max-width-chars", VALUE_CHARS, "hexpand", true, NULL);

  gtk_label_set_mnemonic_widget (GTK_LABEL (key), value);
  gtk_grid_attach (self->grid, key, 0, (int) self->n_grid_rows, 1, 1);
  gtk_grid_attach (self->grid, value, 1, (int) self->n_grid_rows++, 1, 1);
}

/* Leaves equal text alone, so that what the user has selected in it stays selected. */
static void
set_label (GtkWidget *label, const char *attributes, const char *text)
{
  g_autofree char *escaped = g_markup_escape_text (text, -1);
  g_autofree char *markup = g_strdup_printf ("<span %s>%s</span>", attributes, escaped);

  if (strcmp (markup, gtk_label_get_label (GTK_LABEL (label))) != 0)
    gtk_label_set_markup (GTK_LABEL (label), markup);
}

static void
fill_grid (SummaryView *self)
{
  const Search *search = session_get_search (self->session);

  while (self->n_grid_rows < self->rows->len)
    add_grid_row (self);
  while (self->n_grid_rows > self->rows->len)
    gtk_grid_remove_row (self->grid, (int) --self->n_grid_rows);
  for (guint i = 0; i < self->rows->len; i++)
    {
      const SummaryRow *row = &g_array_index (self->rows, SummaryRow, i);
      GtkWidget *key = gtk_grid_get_child_at (self->grid, 0, (int) i);
      GtkWidget *value = gtk_grid_get_child_at (self->grid, 1, (int) i);
      const bool is_heading = row->value == NULL;
      const bool is_match =
          search != NULL && !is_heading && search_matches_names (search, row->key, row->value);

      set_label (key, is_heading ? "weight='bold' size='large'" : "alpha='60%'", row->key);
      set_label (value, is_match ? "background='#f6d32d' background_alpha='45%'" : "",
                 is_heading ? "" : row->value);
      gtk_widget_set_margin_top (key, is_heading && i > 0 ? 16 : 0);
      gtk_widget_set_visible (value, !is_heading);
    }
}

static void
show_report (GtkWidget *widget, gpointer job)
{
  SummaryView *self = STASHPROF_SUMMARY_VIEW (widget);
  Report *report = job;

  g_clear_pointer (&self->rows, g_array_unref);
  self->rows = g_steal_pointer (&report->rows);
  fill_grid (self);
}

static void
on_search_changed (SummaryView *self)
{
  if (self->rows != NULL && gtk_widget_get_mapped (GTK_WIDGET (self)))
    fill_grid (self);
  else
    refresher_request (self->refresher);
}

static void
summary_view_dispose (GObject *object)
{
  SummaryView *self = STASHPROF_SUMMARY_VIEW (object);

  g_clear_pointer (&self->refresher, refresher_free);
  g_clear_pointer (&self->rows, g_array_unref);
  g_clear_object (&self->session);
  G_OBJECT_CLASS (summary_view_parent_class)->dispose (object);
}

static void
summary_view_class_init (SummaryViewClass *class)
{
  G_OBJECT_CLASS (class)->dispose = summary_view_dispose;
  gtk_widget_class_set_template_from_resource (GTK_WIDGET_CLASS (class),
                                               "/stashprof/window/views/summary-view.ui");
  gtk_widget_class_bind_template_child (GTK_WIDGET_CLASS (class), SummaryView, grid);
}

static void
summary_view_init (SummaryView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}

GtkWidget *
summary_view_new (Session *session)
{
  static const RefresherClass class = { prepare_report, report_work, show_report, report_free };
  SummaryView *self = g_object_new (summary_view_get_type (), NULL);

  self->session = g_object_ref (session);
  self->refresher = refresher_new (GTK_WIDGET (self), session, &class);
  view_follow (self, session, "search-changed", G_CALLBACK (on_search_changed));
  return GTK_WIDGET (self);
}
