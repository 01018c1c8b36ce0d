/* Ctrl+C for a flat table. Main thread only. */
#pragma once

#include <gtk/gtk.h>

/* The caller frees the result, which may be NULL. */
typedef char *(*CellTextFunc) (gpointer data, guint row, guint column);

/* Makes Ctrl+C copy the column titles and the selected rows (all rows if none is selected), tab-separated. */
void table_make_copyable (GtkTreeView *table, CellTextFunc print, gpointer data);

/* The indices of the selected rows, as guint. The caller frees the array. */
GArray *table_list_selected_rows (GtkTreeView *table);
