/* Writes a series of growing recordings in our own format, one segment each, so that the output can be read
 * at any moment. Writing may block, so one thread calls live_writer_follow() and live_writer_finish(), while
 * any other thread adds recordings and ends the series. */
#pragma once

#include "lib/model/recording.h"
#include "lib/os/output.h"

enum
{
  LIVE_WRITER_UPDATE_MS = 400, /* at this interval, a sample is on disk within a second */
};

typedef struct LiveWriter LiveWriter;

LiveWriter *live_writer_new (GError **error);
void live_writer_free (LiveWriter *self);

/* Appends a recording to the series, which completes the previous one. Add the first before
 * live_writer_follow(). */
void live_writer_add (LiveWriter *self, Recording *recording);

/* Like live_writer_add(), but first drops the queued recordings, so that they do not pile up while the output
 * stalls. */
void live_writer_skip_to (LiveWriter *self, Recording *recording);

/* Signals that the last recording gets no more samples. Does not block, and may be called again. */
void live_writer_end (LiveWriter *self);

/* Writes and flushes what is new at each interval, and returns after live_writer_end() or a failure. */
bool live_writer_follow (LiveWriter *self, Output *output, int interval_ms, GError **error);

/* Call it after live_writer_follow(). Writes what the last recording has gained since, such as names, and
 * finishes the output. */
bool live_writer_finish (LiveWriter *self, Output *output, GError **error);
