/* A GtkTreeModel over the rows of a profile. It makes a cell's text when the cell is drawn, and tells
 * its view only how one profile's rows differ from the last, so the view keeps its selection, its open
 * rows and its place. It holds the children of open rows only. Main thread only. */
#pragma once

#include <gtk/gtk.h>

#include "ui/rows.h"

#define ROW_MODEL_TYPE (row_model_get_type ())
G_DECLARE_FINAL_TYPE (RowModel, row_model, STASHPROF, ROW_MODEL, GObject)

/* pane.ui has these numbers. */
typedef enum
{
  COLUMN_TOTAL = 0, /* percent; below 0 for none */
  COLUMN_SELF = 1,
  COLUMN_NAME = 2,
  COLUMN_MODULE = 3,
  COLUMN_STYLE = 4,
  COLUMN_IS_MATCH = 5,
  COLUMN_ARROW = 6, /* an icon's name, or NULL */
  N_COLUMNS,
} Column;

/* `view` is the one that will show it. The model opens and closes its rows while it changes. */
RowModel *row_model_new (GtkTreeView *view);

/* Takes `rows`, and expands the view's rows that are open in it. */
void row_model_update (RowModel *self, Rows *rows);

/* Removes all rows, and lets go of their profile. */
void row_model_clear (RowModel *self);

/* For a row that the view has collapsed. */
void row_model_forget_children (RowModel *self, const GtkTreeIter *iter);

/* Notes every open row in `pages`. */
void row_model_list_open_rows (RowModel *self, GHashTable *pages);

/* The profile of the rows; NULL while it is clear. */
Profile *row_model_get_profile (RowModel *self);

/* NULL if there is no such row. */
const Row *row_model_get_row (RowModel *self, GtkTreePath *path);

/* NULL likewise. The caller frees the path. */
GtkTreePath *row_model_find (RowModel *self, RowKey key);
