/* Reads the present state and the memory of a thread that is recorded. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "lib/os/task-stat.h"

/* For a thread that is gone, the state is 'X' and the CPU -1. */
TaskStat live_thread_read_task (int32_t pid, int32_t tid);

/* Returns how many bytes it could read. */
size_t live_thread_read_memory (int32_t tid, uint64_t address, void *bytes, size_t size);
