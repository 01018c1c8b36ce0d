#include "lib/os/task-stat.h"

#include <glib.h>
#include <string.h>

/* As proc(5) numbers them. */
enum
{
  COLUMN_STATE = 3,
  COLUMN_FLAGS = 9,
  COLUMN_FIRST_TIME = 14,
  COLUMN_FIRST_CHILDREN_TIME = 16,
  COLUMN_LAST_TIME = 17,
  COLUMN_THREADS = 20,
  COLUMN_START = 22,
  COLUMN_RESIDENT_PAGES = 24,
  COLUMN_CPU = 39,
};

#define PF_EXITING 4

bool
task_stat_parse (const char *text, TaskStat *stat)
{
  /* A name may hold anything, so the columns start after its last bracket. */
  const char *name_end = text != NULL ? strrchr (text, ')') : NULL;
  const char *name = text != NULL ? strchr (text, '(') : NULL;
  int64_t columns[COLUMN_CPU + 1] = { [COLUMN_CPU] = -1 };
  int column = COLUMN_STATE;

  if (name == NULL || name_end == NULL || name_end < name || strlen (name_end) < strlen (") S"))
    return false;
  for (const char *space = strchr (name_end + 2, ' '); space != NULL && column < COLUMN_CPU;
       space = strchr (space + 1, ' '))
    columns[++column] = g_ascii_strtoll (space, NULL, 10);
  if (column < COLUMN_RESIDENT_PAGES)
    return false;

  *stat = (TaskStat){
    .state = name_end[2],
    .is_exiting = (columns[COLUMN_FLAGS] & PF_EXITING) != 0,
    .children_ticks = columns[COLUMN_FIRST_CHILDREN_TIME] + columns[COLUMN_LAST_TIME],
    .n_threads = columns[COLUMN_THREADS],
    .start_ticks = columns[COLUMN_START],
    .n_resident_pages = columns[COLUMN_RESIDENT_PAGES],
    .cpu = (int32_t) columns[COLUMN_CPU],
  };
  memcpy (stat->name, name + 1, MIN ((size_t) (name_end - name - 1), sizeof stat->name - 1));
  for (column = COLUMN_FIRST_TIME; column <= COLUMN_LAST_TIME; column++)
    stat->cpu_ticks += columns[column];
  return true;
}
