/* This process's end of the buffer.
 *
 * All of the library but the lookup of the real functions may be entered by any thread, and again from a
 * signal handler: it takes no lock, calls no allocator, is no cancellation point, and leaves errno alone. */
#pragma once

#include <stdbool.h>

#include "preload/records.h"

#define LIKELY(condition) __builtin_expect (!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect (!!(condition), 0)

/* Other models of thread-local storage may allocate. */
#define THREAD_LOCAL __thread __attribute__ ((tls_model ("initial-exec")))

/* Looks for the recorder. Call it once, before the others. */
void writer_start (void);

static inline bool
writer_wants (uint32_t kinds)
{
  return stashprof_wants_ (kinds);
}

/* Call it before writing records: it writes the process, thread and time records if they have changed.
 * Returns the writer's id, which is never 0 and changes with a fork. */
uint32_t writer_begin (void);

/* These block while the buffer is full and the recorder responds. `end` is the end of the record's
 * contents. */
void writer_put (RecordHead *head, RecordType type, void *end);
void writer_put_block (RecordType type, const void *address, size_t size, uint32_t node);

/* Zeroed pages of the library's own, or NULL. They cost nothing until they are touched. */
void *writer_map_pages (size_t size);

static inline void
restore_errno (const int *saved)
{
  errno = *saved;
}

/* Restores errno at the end of the enclosing block. */
#define KEEP_ERRNO const int saved_errno __attribute__ ((cleanup (restore_errno), unused)) = errno
