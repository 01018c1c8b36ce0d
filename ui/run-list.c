#include "ui/run-list.h"

#include "lib/ingest/runs.h"
#include "ui/common/widgets.h"

#define PATH_KEY "run-path"

enum
{
  FIRST_ROWS = 5,
};

struct _RunList
{
  GtkBox parent_instance;
  GtkWidget *rows;
  GtkButton *more;
  bool shows_all;
  char *listed; /* the concatenated paths of the listed runs */
};

G_DEFINE_TYPE (RunList, run_list, GTK_TYPE_BOX)

static GtkWidget *
new_dialog (RunList *self, GtkMessageType type, GtkButtonsType buttons, const char *text)
{
  return gtk_message_dialog_new (GTK_WINDOW (gtk_widget_get_toplevel (GTK_WIDGET (self))),
                                 GTK_DIALOG_MODAL | GTK_DIALOG_DESTROY_WITH_PARENT, type, buttons, "%s",
                                 text);
}

static void
show_failure (RunList *self, const GError *error)
{
  g_autofree char *sentence = message_to_sentence (error->message);
  GtkWidget *dialog = new_dialog (self, GTK_MESSAGE_ERROR, GTK_BUTTONS_CLOSE, sentence);

  g_signal_connect (dialog, "response", G_CALLBACK (gtk_widget_destroy), NULL);
  gtk_widget_show (dialog);
}

static void
on_removal_answered (GtkWidget *dialog, int response, RunList *self)
{
  g_autoptr (GError) error = NULL;

  if (response == GTK_RESPONSE_ACCEPT &&
      !runs_remove (g_object_get_data (G_OBJECT (dialog), PATH_KEY), &error))
    show_failure (self, error);
  gtk_widget_destroy (dialog);
  run_list_update (self);
}

static void
ask_before_removing (GtkWidget *button, RunList *self)
{
  GtkWidget *dialog = new_dialog (self, GTK_MESSAGE_QUESTION, GTK_BUTTONS_CANCEL, "Remove this recording?");
  GtkWidget *accept = gtk_dialog_add_button (GTK_DIALOG (dialog), "_Remove", GTK_RESPONSE_ACCEPT);

  gtk_message_dialog_format_secondary_text (GTK_MESSAGE_DIALOG (dialog),
                                            "It was never saved, so its samples are lost for good.");
  widget_set_class (accept, GTK_STYLE_CLASS_DESTRUCTIVE_ACTION, true);
  g_object_set_data_full (G_OBJECT (dialog), PATH_KEY,
                          g_strdup (g_object_get_data (G_OBJECT (button), PATH_KEY)), g_free);
  g_signal_connect_object (dialog, "response", G_CALLBACK (on_removal_answered), self, 0);
  gtk_widget_show (dialog);
}

static char *
describe_run (const SavedRun *run)
{
  g_autoptr (GDateTime) time = g_date_time_new_from_unix_local (run->ended_unix_s);
  g_autofree char *when = time != NULL ? g_date_time_format (time, "%-d %b %Y, %H:%M") : NULL;
  g_autofree char *size = kind_describe_weight (&(KindInfo){ .unit = UNIT_BYTES }, run->size_bytes);

  return g_strjoin (" · ", size, when, NULL);
}

static void
add_row (RunList *self, const SavedRun *run)
{
  g_autoptr (GtkBuilder) builder = gtk_builder_new_from_resource ("/stashprof/window/run-row.ui");
  GtkWidget *opener = GTK_WIDGET (gtk_builder_get_object (builder, "open"));
  GtkWidget *remover = GTK_WIDGET (gtk_builder_get_object (builder, "remove"));
  g_autofree char *details = describe_run (run);
  g_autofree char *open_name = g_strdup_printf ("Open %s, %s", run->title, details);
  g_autofree char *remove_name = g_strdup_printf ("Remove %s, %s", run->title, details);

  gtk_label_set_text (GTK_LABEL (gtk_builder_get_object (builder, "title")), run->title);
  gtk_label_set_text (GTK_LABEL (gtk_builder_get_object (builder, "details")), details);
  atk_object_set_name (gtk_widget_get_accessible (opener), open_name);
  atk_object_set_name (gtk_widget_get_accessible (remover), remove_name);
  gtk_actionable_set_action_target (GTK_ACTIONABLE (opener), "^ay", run->path);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (opener), "win.open-file");
  g_object_set_data_full (G_OBJECT (remover), PATH_KEY, g_strdup (run->path), g_free);
  g_signal_connect_object (remover, "clicked", G_CALLBACK (ask_before_removing), self, 0);
  gtk_container_add (GTK_CONTAINER (self->rows), GTK_WIDGET (gtk_builder_get_object (builder, "row")));
}

void
run_list_update (RunList *self)
{
  g_autoptr (GPtrArray) runs = runs_list ();
  const guint n_rows = self->shows_all ? runs->len : MIN (runs->len, FIRST_ROWS);
  g_autofree char *more = g_strdup_printf ("Show %u More", runs->len - n_rows);
  g_autoptr (GString) listed = g_string_new (NULL);

  gtk_button_set_label (self->more, more);
  gtk_widget_set_visible (GTK_WIDGET (self->more), n_rows < runs->len);
  gtk_widget_set_visible (GTK_WIDGET (self), runs->len > 0);

  /* This runs when a click activates the window. Keep unchanged rows, or that click would lose its button. */
  for (guint i = 0; i < n_rows; i++)
    g_string_append (listed, ((const SavedRun *) runs->pdata[i])->path);
  if (g_strcmp0 (listed->str, self->listed) == 0)
    return;
  g_free (self->listed);
  self->listed = g_strdup (listed->str);
  container_clear (self->rows);
  for (guint i = 0; i < n_rows; i++)
    add_row (self, runs->pdata[i]);
}

static void
show_all (RunList *self)
{
  self->shows_all = true;
  run_list_update (self);
}

static void
run_list_finalize (GObject *object)
{
  g_free (STASHPROF_RUN_LIST (object)->listed);
  G_OBJECT_CLASS (run_list_parent_class)->finalize (object);
}

static void
run_list_class_init (RunListClass *class)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (class);

  G_OBJECT_CLASS (class)->finalize = run_list_finalize;
  gtk_widget_class_set_template_from_resource (widget_class, "/stashprof/window/run-list.ui");
  gtk_widget_class_bind_template_child (widget_class, RunList, rows);
  gtk_widget_class_bind_template_child (widget_class, RunList, more);
  gtk_widget_class_bind_template_callback (widget_class, show_all);
}

static void
run_list_init (RunList *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
