#include "lib/ingest/live-writer.h"

#include "lib/formats/stashprof/writer.h"

struct LiveWriter
{
  Output *output;
  const Recording *recording; /* the segment's, which holds a reference to it */
  SegmentWriter *segment;     /* or NULL */
};

LiveWriter *
live_writer_new (Output *output)
{
  LiveWriter *self = g_new0 (LiveWriter, 1);

  self->output = output;
  return self;
}

void
live_writer_free (LiveWriter *self)
{
  if (self == NULL)
    return;
  segment_writer_free (self->segment);
  g_free (self);
}

static SegmentWriter *
get_segment (LiveWriter *self, Recording *recording)
{
  if (recording == self->recording)
    return self->segment;
  if (self->segment != NULL)
    segment_writer_finish (self->segment);
  segment_writer_free (self->segment);
  self->recording = recording;
  self->segment = segment_writer_new (recording, self->output);
  return self->segment;
}

bool
live_writer_update (LiveWriter *self, Recording *recording, GError **error)
{
  segment_writer_update (get_segment (self, recording));
  return output_flush (self->output, error);
}

bool
live_writer_finish (LiveWriter *self, Recording *recording, GError **error)
{
  segment_writer_finish (get_segment (self, recording));
  return output_finish (self->output, error);
}
