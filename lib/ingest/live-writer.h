/* Follows a series of growing recordings and writes them in our own format, one segment each, so that the
 * output can be read at any moment. Writing may block, so one thread of the owner's follows and finishes,
 * while any other adds recordings and ends the series. */
#pragma once

#include "lib/model/recording.h"
#include "lib/os/output.h"

enum
{
  LIVE_WRITER_UPDATE_MS = 400, /* with this between two updates, a sample is on disk within a second */
};

typedef struct LiveWriter LiveWriter;

LiveWriter *live_writer_new (GError **error);
void live_writer_free (LiveWriter *self);

/* Appends a recording to the series, which completes the one before. Add the first before following. */
void live_writer_add (LiveWriter *self, Recording *recording);

/* The same, after dropping the recordings that have not been begun, so that none pile up while the output
 * stalls. */
void live_writer_skip_to (LiveWriter *self, Recording *recording);

/* Says that the last recording gets no more samples. It does not wait, and may be called again. */
void live_writer_end (LiveWriter *self);

/* Writes and flushes what is new at each interval, and returns after live_writer_end() or a failure. */
bool live_writer_follow (LiveWriter *self, Output *output, int interval_ms, GError **error);

/* After following: writes what the last recording has got since, such as names, and finishes the output. */
bool live_writer_finish (LiveWriter *self, Output *output, GError **error);
