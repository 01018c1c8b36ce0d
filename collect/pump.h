/* Runs a live source on two threads: one that only drains the kernel, so that nothing slow can make it
 * lose samples, and a worker that dispatches the events. One thread at a time calls these functions. */
#pragma once

#include "sources/source.h"

typedef struct Pump Pump;

/* Called on the worker after each dispatch, which follows each drain, whether that found anything or not. */
typedef void (*PumpFunc) (Pump *pump, gpointer data);

/* It takes the source, which is not sampling yet. */
Pump *pump_new (Source *source, const EventSink *sink, PumpFunc tick, gpointer data);

/* Starts sampling and both threads. The source's first dispatch is done when this returns. */
bool pump_start (Pump *self, GError **error);

/* Stops sampling and the threads, closes the source and frees the pump. It fails if the source ever
 * failed. */
bool pump_finish (Pump *self, GError **error);

bool pump_set_sampling (Pump *self, bool on, GError **error);

/* Any thread: has the tick called soon. */
void pump_wake (Pump *self);

/* For the tick: when the latest drain began whose events the dispatch before it has seen, or 0. */
int64_t pump_get_drain_time (const Pump *self);

/* For the tick: whether the source has failed, after which it no longer samples. */
bool pump_has_failed (const Pump *self);

/* For the tick: whether the source will bring nothing more. */
bool pump_has_run_dry (const Pump *self);

/* For the tick: dispatches every event so far, calls `between`, and samples on as before. */
void pump_flush (Pump *self, PumpFunc between);
