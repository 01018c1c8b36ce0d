/* The real functions that the hooks call. Set once, by library_start(); any thread may read them. */
#pragma once

#include <malloc.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/writer.h"

#define HOOK __attribute__ ((visibility ("default")))

#define FOR_EACH_HEAP_FUNCTION(DO)                                                                           \
  DO (malloc)                                                                                                \
  DO (calloc)                                                                                                \
  DO (realloc)                                                                                               \
  DO (free)                                                                                                  \
  DO (posix_memalign)                                                                                        \
  DO (aligned_alloc)                                                                                         \
  DO (memalign)                                                                                              \
  DO (valloc)                                                                                                \
  DO (pvalloc)

#define FOR_EACH_MAP_FUNCTION(DO) DO (mmap64) DO (munmap) DO (mremap)

#define FOR_EACH_REAL_FUNCTION(DO)                                                                           \
  FOR_EACH_HEAP_FUNCTION (DO)                                                                                \
  FOR_EACH_MAP_FUNCTION (DO)                                                                                 \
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

  /* The bits that heap functions set in `allocator_state`. 0 for the C library's allocator, which calls no
   * hook: a hook entered meanwhile is in a signal handler, and must be recorded. */
  uint32_t in_allocation;
  uint32_t in_release;
} RealFunctions;

extern RealFunctions real;
