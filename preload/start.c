#include "preload/start.h"

#include <dlfcn.h>

#include "preload/modules.h"
#include "preload/redirect.h"
#include "preload/stacks.h"

RealFunctions real;

static THREAD_LOCAL bool is_finding;
static bool is_starting;

#define FIND_NEXT(name) real.name = (__typeof__ (name) *) dlsym (RTLD_NEXT, #name);

bool
library_start (void)
{
  if (!__atomic_load_n (&real.is_found, __ATOMIC_ACQUIRE))
    {
      KEEP_ERRNO;

      if (is_finding)
        return false;
      is_finding = true;
      FOR_EACH_REAL_FUNCTION (FIND_NEXT)
      is_finding = false;
      __atomic_store_n (&real.is_found, true, __ATOMIC_RELEASE);
    }

  /* The loader may allocate before the C library has its environment. */
  if (environ != NULL && !__atomic_exchange_n (&is_starting, true, __ATOMIC_RELAXED))
    {
      modules_start ();
      if (stacks_start ())
        writer_start ();
      if (writer_wants (WANTS_FREES))
        redirect_start ();
      __atomic_store_n (&real.has_started, true, __ATOMIC_RELEASE);
    }
  return true;
}

/* Announces the process to the recorder even if it never allocates. */
static __attribute__ ((constructor)) void
start_at_load (void)
{
  if (library_is_ready () && writer_wants (WANTS_FREES))
    writer_begin ();
}
