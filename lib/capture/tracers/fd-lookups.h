/* Looks up a process's open files in /proc, and keeps each result until the worker's events reach its time.
 * Only then is it known whether the file descriptor changed meanwhile. Any thread may look up; one thread
 * takes the results. A lookup allocates only if over 256 KiB of results are waiting: the delay may cost later
 * names, but dropping the result would certainly cost this one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct FdLookups FdLookups;

typedef enum
{
  FD_LOOKUP_FILE, /* `text` is the name of `fd`, which may be AT_FDCWD */
  FD_LOOKUP_PATH, /* `text` is the path at `address` of a call that opened nothing; NULL if unknown */
} FdLookupType;

typedef struct
{
  FdLookupType type;
  int32_t pid;
  int32_t tid;
  int32_t fd;
  uint64_t address;
  int64_t halted_ns; /* for a path in writable memory: when the thread was preempted; else 0 */
  int64_t from_ns;   /* the lookup took place between these two times */
  int64_t to_ns;
  char *text;
} FdLookup;

FdLookups *fd_lookups_new (void);
void fd_lookups_free (FdLookups *self);

/* Returns the time from which the result can be taken, or 0 if there is none. */
int64_t fd_lookups_look_at_file (FdLookups *self, int32_t pid, int32_t tid, int32_t fd);

/* The working directory and the first descriptors. */
void fd_lookups_look_at_process (FdLookups *self, int32_t pid);

/* Copies the text, and sets `to_ns`, which it returns. */
int64_t fd_lookups_add (FdLookups *self, FdLookup lookup);

/* Takes the earliest lookup that was complete by `now_ns`. The caller frees its text. */
bool fd_lookups_take (FdLookups *self, int64_t now_ns, FdLookup *lookup);
