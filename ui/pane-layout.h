/* Fits a pane's column widths and tree indentation to the available width. The tree draws its own expander
 * arrows, because GTK's have a wide fixed indent that would push deep stacks out of view. Main thread
 * only. */
#pragma once

#include <gtk/gtk.h>
#include <stdbool.h>
#include <stdint.h>

/* With `is_tree`, the arrows and the Left and Right keys expand and collapse rows. */
void pane_layout_attach (GtkTreeView *view, bool is_tree);

/* Makes room for rows down to `depth`. */
void pane_layout_set_depth (GtkTreeView *view, uint32_t depth);

/* Scrolls sideways if the row's name would be out of sight. */
void pane_layout_reveal (GtkTreeView *view, GtkTreePath *path);
