/* Reads the memory of a running process, which may change or end at any moment: check all that it gives.
 * Use it from one thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct ProcessMemory ProcessMemory;

ProcessMemory *process_memory_new (void);
void process_memory_free (ProcessMemory *self);

/* Chooses the process and one of its threads, and forgets what was read. Until the next call, small reads
 * near each other share one system call. */
void process_memory_begin (ProcessMemory *self, int32_t pid, int32_t tid);

/* Forgets what was read, so that the next reads see the process as it is now. */
void process_memory_refresh (ProcessMemory *self);

/* After a failure, `to` is all zero. */
bool process_memory_read (ProcessMemory *self, uint64_t address, void *to, size_t size);

/* An unsigned number of 1, 2, 4 or 8 bytes; 0 if it cannot be read. */
uint64_t process_memory_read_number (ProcessMemory *self, uint64_t address, size_t size);

static inline uint64_t
process_memory_read_word (ProcessMemory *self, uint64_t address)
{
  return process_memory_read_number (self, address, sizeof (uint64_t));
}

/* `size` bytes and a NUL, which the caller frees. NULL if they cannot be read, or exceed `max_size`. */
void *process_memory_copy (ProcessMemory *self, uint64_t address, uint64_t size, size_t max_size);

/* Whether the kernel has forbidden a read since process_memory_begin(). */
bool process_memory_is_forbidden (const ProcessMemory *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (ProcessMemory, process_memory_free)
