/* Writes recordings in our own format while they grow, one segment each, so that the output can be read at
 * any moment. One thread at a time uses it. */
#pragma once

#include "lib/model/recording.h"
#include "lib/os/output.h"

enum
{
  LIVE_WRITER_UPDATE_MS = 400, /* with this between two updates, a sample is on disk within a second */
};

typedef struct LiveWriter LiveWriter;

/* The output outlives it. */
LiveWriter *live_writer_new (Output *output);
void live_writer_free (LiveWriter *self);

/* Writes and flushes what is new. Another recording than the last ends that one's segment first. */
bool live_writer_update (LiveWriter *self, Recording *recording, GError **error);

/* The same for the last recording, which no longer grows. It finishes the output. */
bool live_writer_finish (LiveWriter *self, Recording *recording, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (LiveWriter, live_writer_free)
