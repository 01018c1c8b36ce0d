/* Cuts a live recording into pieces that are each whole in themselves, while sampling goes on. It stands
 * between the source and the intake, so every event goes into exactly one piece. The worker calls it. */
#pragma once

#include "lib/ingest/intake.h"

typedef struct Segmenter Segmenter;

/* Gets each piece but the last, in order and with all its names, on a thread that holds up no event. */
typedef void (*PieceFunc) (Recording *piece, bool was_asked_for, gpointer data);

typedef struct
{
  int64_t period_ns; /* or 0 */
  size_t max_bytes;  /* as footprint_of_rows() counts them; or 0 */

  /* The pieces must read like one recording when joined. So one that has allocations is never cut: leaks and
   * peaks refer to its stacks until the end. */
  bool is_one_file;
  PieceFunc func;
  gpointer data;
} Cutting;

/* Tells the owner of the piece that is being filled from now on. */
typedef void (*NextPieceFunc) (Recording *next, gpointer data);

/* The intake outlives it, and is filling `first`. */
Segmenter *segmenter_new (const Cutting *cutting,
                          Intake *intake,
                          Recording *first,
                          bool has_own_clock,
                          NextPieceFunc func,
                          gpointer data);

/* Waits until the pieces that were cut have been handed over. */
void segmenter_free (Segmenter *self);

EventSink segmenter_get_sink (Segmenter *self);

/* The time at which the present piece is to end, or INT64_MAX. */
int64_t segmenter_get_end (const Segmenter *self);

/* Call it after each dispatch, with the time at which the latest drain in that began. No period ends at
 * `deadline_ns`, which would leave an empty piece. */
void segmenter_tick (Segmenter *self, int64_t drained_ns, int64_t deadline_ns);

/* Any thread: ends the piece with the events that have happened by now. It runs over while the piece before
 * is being handed over. A request that the worker has yet to take up gives way to a later one. */
void segmenter_ask (Segmenter *self);
