/* One of the three linked panes: the functions, or the callers or descendants of the chosen one.
 * It works out its rows off the main loop, and only while it is mapped. Main thread only. */
#pragma once

#include "ui/rows.h"
#include "ui/session/session.h"

#define PANE_TYPE (pane_get_type ())
G_DECLARE_FINAL_TYPE (Pane, pane, STASHPROF, PANE, GtkBox)

Pane *pane_new (Session *session, RowsType type);

/* Gives the keyboard to its rows. */
void pane_focus (Pane *self);

/* In the descendants: opens the hottest path from the selected row, or from the root, and selects its
 * end. */
void pane_open_hottest_path (Pane *self);
