/* Reads the /tmp/perf-PID.map in which a process lists the code that it generates. Any thread may use an
 * owner once it is set up, and a JitMap. */
#pragma once

#include <sys/types.h>

#include "lib/symbols/jit-history.h"

/* Whose map to look for. A zeroed one has none. */
typedef struct
{
  int32_t pid;          /* as the process knows itself */
  char *root;           /* its root directory, or NULL for ours */
  uid_t uid;            /* who, besides root, may own the map */
  int64_t not_before_s; /* an older map was left by another process with this pid */
} JitOwner;

/* For a process of this machine that ran at or after `since_s`, in seconds since 1970. */
void jit_owner_init_live (JitOwner *self, int32_t pid, int64_t since_s);

/* For a process in a file. `sysroot` may be NULL. */
void jit_owner_init_recorded (JitOwner *self, int32_t pid, const char *sysroot);

/* -1 if there is no map, or none that is the process's own. */
int jit_owner_open_map (const JitOwner *self);

typedef struct JitMap JitMap;

/* Its lines go to `history`, which outlives it. A line has no time, so in a live map it gets that of the
 * last write before it was read: the sooner that is, the better. */
JitMap *jit_map_new (JitHistory *history, bool is_live);
void jit_map_free (JitMap *self);

/* Reads the lines written since the last call; `fd` is -1 while there is no map. Returns the map's
 * generation, which is incremented whenever the file is found to have changed. */
uint32_t jit_map_read (JitMap *self, int fd);

/* All that was written before this time has been read. */
int64_t jit_map_get_read_time (const JitMap *self);

bool jit_map_has_names (JitMap *self);

/* Looks in the last line, if that has no end yet. It may be cut short, so it is not in the history. */
bool jit_map_lookup_unfinished (JitMap *self, uint64_t address, TableSymbol *symbol);
