#include "lib/os/children.h"

#include <fcntl.h>

#include "lib/os/proc-text.h"

enum
{
  MAX_PARENT_THREADS = 64, /* how many threads of a process are searched for children */
};

static void
add_thread_children (const char *task_dir, int32_t tid, GArray *pids)
{
  ProcText text;
  const char *cursor = proc_text_read (&text, AT_FDCWD, "%s/%d/children", task_dir, tid);

  /* Each pid is followed by a space, unless the buffer truncated it. */
  for (double child = proc_text_take_number (&cursor); child > 0 && child <= INT32_MAX && *cursor == ' ';
       child = proc_text_take_number (&cursor))
    g_array_append_vals (pids, &(int32_t){ (int32_t) child }, 1);
}

void
process_list_children (const char *proc_dir, int32_t pid, bool has_threads, GArray *pids)
{
  g_autofree char *task_dir = g_strdup_printf ("%s/%d/task", proc_dir, pid);
  g_autoptr (GDir) tasks = has_threads ? g_dir_open (task_dir, 0, NULL) : NULL;
  const char *tid;

  if (tasks == NULL)
    add_thread_children (task_dir, pid, pids);
  for (int i = 0; tasks != NULL && i < MAX_PARENT_THREADS && (tid = g_dir_read_name (tasks)) != NULL; i++)
    add_thread_children (task_dir, (int32_t) g_ascii_strtoll (tid, NULL, 10), pids);
}
