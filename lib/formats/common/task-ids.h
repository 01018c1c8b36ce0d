/* Numbers the processes and threads of a recording for formats that know them by number alone.
 * Each keeps its own number where it can. One that has none, or shares it with a later one (after an
 * exec, a reused pid or a merge), gets a number above any that Linux gives out.
 * The recording no longer grows. Any thread may read the result. */
#pragma once

#include "lib/model/recording.h"

typedef struct
{
  int32_t *pids; /* by ProcessId; all different */
  int32_t *tids; /* by ThreadId; all different, and equal to the pid for a main thread */
} TaskIds;

void task_ids_init (TaskIds *self, const Recording *recording);
void task_ids_clear (TaskIds *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (TaskIds, task_ids_clear)
