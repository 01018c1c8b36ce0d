#include "ui/pane-layout.h"

#include "ui/rows.h"

#define DEPTH_KEY "pane-depth"

enum
{
  ARROW_PIXELS = 22,
  FIGURE_MARGIN_PIXELS = 16,
  MIN_NAME_CHARS = 20,
  MIN_MODULE_CHARS = 11,
};

static int
measure (GtkTreeView *view, const char *text)
{
  g_autoptr (PangoLayout) layout = gtk_widget_create_pango_layout (GTK_WIDGET (view), text);
  int width;

  pango_layout_get_pixel_size (layout, &width, NULL);
  return width;
}

static void
set_width (GtkTreeView *view, SortKey key, int width)
{
  GtkTreeViewColumn *column = gtk_tree_view_get_column (view, key);

  if (width != gtk_tree_view_column_get_fixed_width (column))
    gtk_tree_view_column_set_fixed_width (column, width);
}

/* The name column gets the remaining width. GTK's `expand` property is not used because it is not recomputed
 * when a column's width changes. */
static void
fit (GtkTreeView *view)
{
  /* Only a few indent sizes, so that rows seldom shift under the pointer. */
  static const int indents[] = { 16, 10, 6 };
  const int depth = GPOINTER_TO_INT (g_object_get_data (G_OBJECT (view), DEPTH_KEY));
  const int char_width = measure (view, "0");
  const int figure_width = measure (view, "100.00%") + FIGURE_MARGIN_PIXELS;
  const int room = gtk_widget_get_allocated_width (GTK_WIDGET (view)) - 2 * figure_width;
  const int module_width = MAX (MIN_MODULE_CHARS * char_width, room / 5);
  const int least_name_width = MIN_NAME_CHARS * char_width;
  size_t step = 0;

  while (step + 1 < G_N_ELEMENTS (indents) && least_name_width + indents[step] * depth > room - module_width)
    step++;
  if (indents[step] != gtk_tree_view_get_level_indentation (view))
    gtk_tree_view_set_level_indentation (view, indents[step]);
  set_width (view, SORT_TOTAL, figure_width);
  set_width (view, SORT_SELF, figure_width);
  set_width (view, SORT_NAME, MAX (least_name_width + indents[step] * depth, room - module_width));
  set_width (view, SORT_MODULE, module_width);
}

void
pane_layout_set_depth (GtkTreeView *view, uint32_t depth)
{
  g_object_set_data (G_OBJECT (view), DEPTH_KEY, GUINT_TO_POINTER (depth));
  fit (view);
}

static gboolean
fit_once (GtkWidget *view, G_GNUC_UNUSED GdkFrameClock *clock, G_GNUC_UNUSED gpointer data)
{
  fit (GTK_TREE_VIEW (view));
  return G_SOURCE_REMOVE;
}

/* A widget must not change its size during size allocation. */
static void
fit_in_next_frame (GtkWidget *view)
{
  gtk_widget_add_tick_callback (view, fit_once, NULL, NULL);
}

static GdkRectangle
get_name_area (GtkTreeView *view, GtkTreePath *path)
{
  GdkRectangle area;

  gtk_tree_view_get_cell_area (view, path, gtk_tree_view_get_column (view, SORT_NAME), &area);
  return area;
}

void
pane_layout_reveal (GtkTreeView *view, GtkTreePath *path)
{
  const int x = get_name_area (view, path).x;

  gtk_adjustment_clamp_page (gtk_scrollable_get_hadjustment (GTK_SCROLLABLE (view)), x,
                             x + MIN_NAME_CHARS * measure (view, "0"));
}

static gboolean
on_button_press (GtkTreeView *view, const GdkEventButton *event)
{
  g_autoptr (GtkTreePath) path = NULL;

  if (event->button != GDK_BUTTON_PRIMARY || event->window != gtk_tree_view_get_bin_window (view) ||
      !gtk_tree_view_get_path_at_pos (view, (int) event->x, (int) event->y, &path, NULL, NULL, NULL))
    return GDK_EVENT_PROPAGATE;

  const double offset = event->x - get_name_area (view, path).x;

  if (offset < 0 || offset > ARROW_PIXELS)
    return GDK_EVENT_PROPAGATE;
  if (event->type == GDK_BUTTON_PRESS && !gtk_tree_view_collapse_row (view, path))
    gtk_tree_view_expand_row (view, path, false);
  return GDK_EVENT_STOP;
}

static gboolean
on_key_press (GtkTreeView *view, const GdkEventKey *event)
{
  g_autoptr (GtkTreePath) path = NULL;

  gtk_tree_view_get_cursor (view, &path, NULL);
  if (path == NULL || event->state & (GDK_CONTROL_MASK | GDK_MOD1_MASK) ||
      (event->keyval != GDK_KEY_Left && event->keyval != GDK_KEY_Right))
    return GDK_EVENT_PROPAGATE;
  if (event->keyval == GDK_KEY_Right)
    gtk_tree_view_expand_row (view, path, false);
  else if (!gtk_tree_view_collapse_row (view, path) && gtk_tree_path_get_depth (path) > 1)
    {
      gtk_tree_path_up (path);
      gtk_tree_view_set_cursor (view, path, NULL, false);
    }
  pane_layout_reveal (view, path);
  return GDK_EVENT_STOP;
}

void
pane_layout_attach (GtkTreeView *view, bool is_tree)
{
  g_signal_connect (view, "size-allocate", G_CALLBACK (fit_in_next_frame), NULL);
  if (!is_tree)
    return;
  g_signal_connect (view, "button-press-event", G_CALLBACK (on_button_press), NULL);
  g_signal_connect (view, "key-press-event", G_CALLBACK (on_key_press), NULL);
}
