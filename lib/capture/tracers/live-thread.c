#include "lib/capture/tracers/live-thread.h"

#include <fcntl.h>
#include <sys/uio.h>

#include "lib/os/proc-text.h"

TaskStat
live_thread_read_task (int32_t pid, int32_t tid)
{
  ProcText text;
  TaskStat stat = { .state = 'X', .cpu = -1 };

  task_stat_parse (proc_text_read (&text, AT_FDCWD, "/proc/%d/task/%d/stat", pid, tid), &stat);
  return stat;
}

size_t
live_thread_read_memory (int32_t tid, uint64_t address, void *bytes, size_t size)
{
  const struct iovec local = { bytes, size };
  const struct iovec remote = { GSIZE_TO_POINTER (address), size };
  const ssize_t n_read = process_vm_readv (tid, &local, 1, &remote, 1, 0);

  return n_read > 0 ? (size_t) n_read : 0;
}
