/* Runs a live source on two threads: one that only drains the kernel, so that nothing slow can make it
 * lose samples, and a worker that dispatches the events. One thread at a time calls these functions. */
#pragma once

#include "lib/capture/source.h"
#include "lib/os/thread.h"

typedef struct SourceThreads SourceThreads;

/* Called on the worker after each dispatch, which follows each drain, whether that found anything or not. */
typedef void (*SourceThreadsFunc) (SourceThreads *threads, gpointer data);

/* Takes ownership of the source, which must not be sampling yet. */
SourceThreads *source_threads_new (Source *source, EventSink sink, SourceThreadsFunc tick, gpointer data);

/* Starts sampling and both threads. The source's first dispatch is done when this returns. */
bool source_threads_start (SourceThreads *self, GError **error);

/* Stops sampling and the threads, closes the source and frees `self`. It fails if the source ever
 * failed. */
bool source_threads_finish (SourceThreads *self, GError **error);

bool source_threads_set_sampling (SourceThreads *self, bool on, GError **error);

/* Wakes the worker, so that the tick function runs soon. Any thread may call it. */
void source_threads_wake (SourceThreads *self);

/* Only for the tick function: has it run again by this time, even if no drain is due. */
void source_threads_set_alarm (SourceThreads *self, int64_t time_ns);

/* Only for the tick function: the start time of the latest drain that has been dispatched, or 0. */
int64_t source_threads_get_drain_time (const SourceThreads *self);

/* Only for the tick function: whether the source has failed or has no more events. */
bool source_threads_have_ended (const SourceThreads *self);

/* Only for the tick function: suspends sampling, dispatches all pending events, calls `between` with the
 * tick's data, and resumes sampling if it was on. */
void source_threads_flush (SourceThreads *self, WorkerFunc between);
