/* Splits a live recording into self-contained segments while sampling continues. It sits between the source
 * and the intake, so every event goes into exactly one segment. The source's worker thread calls it. */
#pragma once

#include "lib/ingest/intake.h"

typedef struct Segmenter Segmenter;

/* Receives each segment but the last, in order and fully symbolized, on a separate thread so that events are
 * not delayed. */
typedef void (*SegmentFunc) (Recording *segment, bool was_requested, gpointer data);

typedef struct
{
  int64_t period_ns; /* or 0 */
  size_t max_bytes;  /* as footprint_of_rows() counts them; or 0 */

  /* The joined segments must read like one recording. So a segment with allocations is never ended for its
   * size: leaks and peaks refer to its stacks until the end. */
  bool is_one_file;
  SegmentFunc func;
  gpointer data;
} SegmentOptions;

/* Called with the segment that is filled from now on. */
typedef void (*NewSegmentFunc) (Recording *next, gpointer data);

/* The intake must outlive the segmenter, and must be filling `first`. */
Segmenter *segmenter_new (const SegmentOptions *options,
                          Intake *intake,
                          Recording *first,
                          bool has_own_clock,
                          NewSegmentFunc func,
                          gpointer data);

/* Waits until the SegmentFunc has returned for every segment that has ended. */
void segmenter_free (Segmenter *self);

EventSink segmenter_get_sink (Segmenter *self);

/* The time at which the current segment will end, or INT64_MAX. */
int64_t segmenter_get_end (const Segmenter *self);

/* Call it after each dispatch. `drained_ns` is the start time of the latest drain that was dispatched. No
 * period ends at or after `deadline_ns`, since that would leave an empty segment. */
void segmenter_tick (Segmenter *self, int64_t drained_ns, int64_t deadline_ns);

/* Call it at the stop, to extend the last segment to `time_ns`. While a rotation is pending, the end time is
 * not advanced beyond segmenter_get_end(). */
void segmenter_extend_last (Segmenter *self, int64_t time_ns);

/* Requests that the segment end at the current time, or later if the previous segment is still being closed.
 * A request that the worker has not seen yet is replaced by a later one. Any thread may call it. */
void segmenter_request_end (Segmenter *self);
