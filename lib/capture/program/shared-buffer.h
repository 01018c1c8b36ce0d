/* Makes the buffer that a launched command writes to, and moves its records into a queue.
 *
 * It is System V shared memory, which a number in the environment names: a child that closes its
 * descriptors still finds it, no program can make it shorter, and old kernels have it too. */
#pragma once

#include <sys/types.h>

#include "lib/capture/program/parser.h"
#include "lib/util/error.h"
#include "preload/records.h"

typedef struct SharedBuffer SharedBuffer;

typedef struct
{
  RecordRun run;
  int64_t complete_ns; /* earlier records are in this chunk or an earlier one; or 0 */
  uint8_t bytes[];
} Chunk;

/* Only `uid` and our own user can attach the buffer. It is destroyed when the last process detaches. */
SharedBuffer *shared_buffer_new (uid_t uid, GError **error);
void shared_buffer_free (SharedBuffer *self);

/* Any thread may call these three. The first is the value for STASHPROF_VARIABLE_, which the caller frees. */
char *shared_buffer_describe (const SharedBuffer *self);
StashprofBuffer_ *shared_buffer_get_memory (const SharedBuffer *self);
bool shared_buffer_is_damaged (const SharedBuffer *self);

/* Whether another process has it attached. */
bool shared_buffer_has_writers (const SharedBuffer *self);

/* For one thread at a time. Returns whether records are arriving fast. Unless `is_last`, it reads nothing
 * while the queue is full: writers then wait, or drop their marks. */
bool shared_buffer_drain (SharedBuffer *self, bool is_last);

/* For one other thread. The oldest chunk, which the caller frees with g_free(); or NULL. */
Chunk *shared_buffer_pop (SharedBuffer *self);
