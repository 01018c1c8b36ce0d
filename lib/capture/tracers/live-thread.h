/* Reads the present state and the memory of a thread that is recorded. Any thread may call these, and none
 * of them allocates. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/os/task-stat.h"

/* For a thread that is gone, the state is 'X' and the CPU -1. */
TaskStat live_thread_read_task (int32_t pid, int32_t tid);

/* Returns how many bytes it could read. */
size_t live_thread_read_memory (int32_t tid, uint64_t address, void *bytes, size_t size);

/* False unless the text ends within `size` bytes. */
bool live_thread_read_text (int32_t tid, uint64_t address, char *text, size_t size);

/* The target of a link in /proc, without the " (deleted)" suffix. */
bool live_thread_read_link (const char *link, char name[PATH_MAX]);

/* The file that is mapped at `address`. */
bool live_thread_read_mapped_file (int32_t tid, uint64_t address, char name[PATH_MAX]);

/* How many bytes from `address` on are private and cannot be written. */
uint64_t live_thread_measure_constant (int32_t tid, uint64_t address);
