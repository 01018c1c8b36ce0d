/* The recordings that were never saved, to open or remove. It hides itself while there are none. Main thread
 * only. */
#pragma once

#include <gtk/gtk.h>

#define RUN_LIST_TYPE (run_list_get_type ())
G_DECLARE_FINAL_TYPE (RunList, run_list, STASHPROF, RUN_LIST, GtkBox)

/* Reads the directory again. */
void run_list_update (RunList *self);
