/* Runs jobs off the main loop, one at a time and in order. Main thread only. */
#pragma once

#include "lib/os/thread.h"

typedef struct Background Background;

typedef struct
{
  WorkerFunc work;     /* on another thread */
  WorkerFunc done;     /* then on the main loop, unless the job was dropped or the Background freed */
  GDestroyNotify free; /* last, on the main loop, whatever became of the job */
} JobClass;

Background *background_new (void);

/* Does not wait: a running job works on to its end, so a job owns all that its `work` touches.
 * Its `done` may use a plain pointer to whoever owns the Background. Takes NULL. */
void background_free (Background *self);

/* `class` is static. */
void background_run (Background *self, const JobClass *class, gpointer job);

/* The same, after dropping the jobs that have not begun: the latest request wins. */
void background_run_latest (Background *self, const JobClass *class, gpointer job);

/* Waits for the `work` of the running job, for when the main loop will not run again. */
void background_wait (Background *self);

/* Whether a job runs or waits. Inside `done`, that job no longer counts. */
bool background_is_busy (const Background *self);
