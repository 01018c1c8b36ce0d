#include "ui/views/table-copy.h"

typedef struct
{
  CellTextFunc print;
  gpointer data;
} Printer;

GArray *
table_list_selected_rows (GtkTreeView *table)
{
  g_autolist (GtkTreePath) paths =
      gtk_tree_selection_get_selected_rows (gtk_tree_view_get_selection (table), NULL);
  GArray *rows = g_array_new (FALSE, FALSE, sizeof (guint));

  for (const GList *link = paths; link != NULL; link = link->next)
    g_array_append_vals (rows, gtk_tree_path_get_indices (link->data), 1);
  return rows;
}

static void
copy_rows (GtkTreeView *table, const Printer *printer)
{
  g_autoptr (GArray) selected = table_list_selected_rows (table);
  g_autoptr (GString) text = g_string_new (NULL);
  const guint n_columns = gtk_tree_view_get_n_columns (table);
  const guint n_rows = selected->len > 0
                           ? selected->len
                           : (guint) gtk_tree_model_iter_n_children (gtk_tree_view_get_model (table), NULL);

  for (guint column = 0; column < n_columns; column++)
    g_string_append_printf (text, "%s%c",
                            gtk_tree_view_column_get_title (gtk_tree_view_get_column (table, (int) column)),
                            column + 1 < n_columns ? '\t' : '\n');
  for (guint i = 0; i < n_rows; i++)
    for (guint column = 0; column < n_columns; column++)
      {
        g_autofree char *cell = printer->print (
            printer->data, selected->len > 0 ? g_array_index (selected, guint, i) : i, column);

        g_string_append_printf (text, "%s%c", cell != NULL ? cell : "", column + 1 < n_columns ? '\t' : '\n');
      }
  gtk_clipboard_set_text (gtk_widget_get_clipboard (GTK_WIDGET (table), GDK_SELECTION_CLIPBOARD), text->str,
                          -1);
}

static gboolean
on_key_press (GtkTreeView *table, const GdkEventKey *event, const Printer *printer)
{
  if (gdk_keyval_to_lower (event->keyval) != GDK_KEY_c ||
      (event->state & gtk_accelerator_get_default_mod_mask ()) != GDK_CONTROL_MASK)
    return GDK_EVENT_PROPAGATE;
  copy_rows (table, printer);
  return GDK_EVENT_STOP;
}

void
table_make_copyable (GtkTreeView *table, CellTextFunc print, gpointer data)
{
  Printer *printer = g_memdup2 (&(Printer){ print, data }, sizeof *printer);

  g_object_set_data_full (G_OBJECT (table), "printer", printer, g_free);
  g_signal_connect (table, "key-press-event", G_CALLBACK (on_key_press), printer);
}
