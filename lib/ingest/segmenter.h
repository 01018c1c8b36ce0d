/* Splits a live recording into self-contained segments, while sampling goes on. It stands between the source
 * and the intake, so every event goes into exactly one segment. The worker calls it. */
#pragma once

#include "lib/ingest/intake.h"

typedef struct Segmenter Segmenter;

/* Gets each segment but the last, in order and with all its names, on a thread that holds up no event. */
typedef void (*SegmentFunc) (Recording *segment, bool was_requested, gpointer data);

typedef struct
{
  int64_t period_ns; /* or 0 */
  size_t max_bytes;  /* as footprint_of_rows() counts them; or 0 */

  /* The segments must read like one recording when joined. So one that has allocations is never ended early:
   * leaks and peaks refer to its stacks until the end. */
  bool is_one_file;
  SegmentFunc func;
  gpointer data;
} SegmentOptions;

/* Tells the owner of the segment that is being filled from now on. */
typedef void (*NewSegmentFunc) (Recording *next, gpointer data);

/* The intake outlives it, and is filling `first`. */
Segmenter *segmenter_new (const SegmentOptions *options,
                          Intake *intake,
                          Recording *first,
                          bool has_own_clock,
                          NewSegmentFunc func,
                          gpointer data);

/* Waits until the segments that have ended have been passed on. */
void segmenter_free (Segmenter *self);

EventSink segmenter_get_sink (Segmenter *self);

/* The time at which the present segment is to end, or INT64_MAX. */
int64_t segmenter_get_end (const Segmenter *self);

/* Call it after each dispatch, with the time at which the latest drain in that began. No period ends at
 * `deadline_ns`, which would leave an empty segment. */
void segmenter_tick (Segmenter *self, int64_t drained_ns, int64_t deadline_ns);

/* At the stop: extends the last segment to `time_ns`. It stays at segmenter_get_end() while an end is
 * pending. */
void segmenter_extend_last (Segmenter *self, int64_t time_ns);

/* Any thread: ends the segment with the events that have happened by now, or later if the previous one is
 * still being closed. A request that the worker has not yet seen is replaced by a later one. */
void segmenter_request_end (Segmenter *self);
