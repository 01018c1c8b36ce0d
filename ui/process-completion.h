/* Completes process names to pids in an entry that holds a list of pids. Main thread only. */
#pragma once

#include <gtk/gtk.h>

/* The added state is freed with the entry. */
void process_completion_attach (GtkEntry *entry);
