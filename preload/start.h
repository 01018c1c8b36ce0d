/* Starts the library: finds the real functions, then the recorder. Any thread may call it. */
#pragma once

#include "preload/real.h"

/* False while this thread is looking the real functions up, which may allocate. */
bool library_start (void);

/* Each hook asks this first, since it may run before the library's constructor does. */
static inline bool
library_is_ready (void)
{
  return LIKELY (__atomic_load_n (&real.has_started, __ATOMIC_ACQUIRE)) || library_start ();
}
