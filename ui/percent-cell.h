/* A cell renderer that shows its `percent` property as a number over a bar, and nothing if it is negative.
 * Main thread only. */
#pragma once

#include <gtk/gtk.h>

#define PERCENT_CELL_TYPE (percent_cell_get_type ())
G_DECLARE_FINAL_TYPE (PercentCell, percent_cell, STASHPROF, PERCENT_CELL, GtkCellRendererText)
