/* Lists the children of a process. Any thread may call it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Appends their pids as int32_t. A kernel before 3.5, or without CONFIG_PROC_CHILDREN, lists none. */
void process_list_children (const char *proc_dir, int32_t pid, bool has_threads, GArray *pids);
