/* Ctrl+C for a flat table. Main thread only. */
#pragma once

#include <gtk/gtk.h>

/* The caller frees the result, which may be NULL. */
typedef char *(*CellTextFunc) (gpointer data, guint row, guint column);

/* Has it copy the titles and the selected rows, or else all, with tabs between the cells. */
void table_make_copyable (GtkTreeView *table, CellTextFunc print, gpointer data);

/* Their numbers, as guint. The caller frees the array. */
GArray *table_list_selected_rows (GtkTreeView *table);
