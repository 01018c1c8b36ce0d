/* Looks up in /proc what a process has open, and keeps the answers until the worker's events have reached
 * the time of each. Only then is it known whether the descriptor changed meanwhile.
 * Any thread may look; one thread takes. A look allocates only if more than 256 KiB of answers wait for the
 * taker: that is a small risk to later names, where dropping the answer would lose this one for sure. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct FdLookups FdLookups;

typedef enum
{
  FD_LOOKUP_FILE, /* `text` is the name of `fd`, which may be AT_FDCWD */
  FD_LOOKUP_PATH, /* `text` was at `address` when an open of the thread failed; NULL if that cannot be told */
} FdLookupType;

typedef struct
{
  FdLookupType type;
  int32_t pid;
  int32_t tid;
  int32_t fd;
  uint64_t address;
  int64_t halted_ns; /* if the thread can change the path: since when it seemed not to have run; else 0 */
  int64_t from_ns;   /* it was so at some time between these two */
  int64_t to_ns;
  char *text;
} FdLookup;

FdLookups *fd_lookups_new (void);
void fd_lookups_free (FdLookups *self);

/* Returns the time by which the answer, if there is one, can be taken. */
int64_t fd_lookups_look_at_file (FdLookups *self, int32_t pid, int32_t tid, int32_t fd);

/* The working directory and the first descriptors. */
void fd_lookups_look_at_process (FdLookups *self, int32_t pid);

/* Copies the text, and sets `to_ns`, which it returns. */
int64_t fd_lookups_add (FdLookups *self, FdLookup lookup);

/* The earliest that was complete by `now_ns`. The caller frees its text. */
bool fd_lookups_take (FdLookups *self, int64_t now_ns, FdLookup *lookup);
