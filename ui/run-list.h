/* Lists the recordings that were never saved, with buttons to open or remove them. Hidden while there are
 * none. Main thread only. */
#pragma once

#include <gtk/gtk.h>

#define RUN_LIST_TYPE (run_list_get_type ())
G_DECLARE_FINAL_TYPE (RunList, run_list, STASHPROF, RUN_LIST, GtkBox)

/* Rereads the runs directory. */
void run_list_update (RunList *self);
