/* The functions that the hooks stand in front of, and the start of the library. */
#pragma once

#include <malloc.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/writer.h"

#define HOOK __attribute__ ((visibility ("default")))

#define FOR_EACH_REAL_FUNCTION(DO)                                                                           \
  DO (malloc)                                                                                                \
  DO (calloc)                                                                                                \
  DO (realloc)                                                                                               \
  DO (free)                                                                                                  \
  DO (posix_memalign)                                                                                        \
  DO (aligned_alloc)                                                                                         \
  DO (memalign)                                                                                              \
  DO (valloc)                                                                                                \
  DO (pvalloc)                                                                                               \
  DO (mmap64)                                                                                                \
  DO (munmap)                                                                                                \
  DO (mremap)                                                                                                \
  DO (execve)                                                                                                \
  DO (execv)                                                                                                 \
  DO (execvpe)                                                                                               \
  DO (execvp)                                                                                                \
  DO (posix_spawn)                                                                                           \
  DO (posix_spawnp)

#define DECLARE_MEMBER(name) __typeof__ (name) *name;

typedef struct
{
  FOR_EACH_REAL_FUNCTION (DECLARE_MEMBER)
  bool is_found;
  bool has_started;
  bool may_nest; /* the allocator is not the C library's, and may call the hooks itself */
} RealFunctions;

extern RealFunctions real;

/* Hooks may run before the library's constructor does. False while this thread is looking the functions
 * up, which may allocate. */
bool real_start (void);

static inline bool
real_is_ready (void)
{
  return LIKELY (__atomic_load_n (&real.has_started, __ATOMIC_ACQUIRE)) || real_start ();
}
