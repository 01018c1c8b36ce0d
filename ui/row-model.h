/* A GtkTreeModel over the rows of a profile. Cell text is formatted on demand. An update signals only the
 * differences from the previous rows, so the view keeps its selection, expanded rows and scroll position.
 * Only the children of expanded rows are stored. Main thread only. */
#pragma once

#include <gtk/gtk.h>

#include "ui/rows.h"

#define ROW_MODEL_TYPE (row_model_get_type ())
G_DECLARE_FINAL_TYPE (RowModel, row_model, STASHPROF, ROW_MODEL, GObject)

/* pane.ui refers to the columns by these numbers. */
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

/* `view` will show the model. The model expands and collapses the view's rows during updates. */
RowModel *row_model_new (GtkTreeView *view);

/* Takes ownership of `rows`, and expands each row that has children in it. */
void row_model_update (RowModel *self, Rows *rows);

/* Removes all rows and releases their profile. */
void row_model_clear (RowModel *self);

/* Frees the children of a row that the view has collapsed. */
void row_model_forget_children (RowModel *self, const GtkTreeIter *iter);

/* Adds every expanded row to `pages`. */
void row_model_list_open_rows (RowModel *self, GHashTable *pages);

/* The profile of the rows; NULL before the first update and after row_model_clear(). */
Profile *row_model_get_profile (RowModel *self);

/* NULL if there is no such row. */
const Row *row_model_get_row (RowModel *self, GtkTreePath *path);

/* NULL if there is no such row. The caller frees the path. */
GtkTreePath *row_model_find (RowModel *self, RowKey key);
