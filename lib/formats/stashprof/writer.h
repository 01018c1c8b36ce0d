/* Writes a recording as one .stashprof segment, while it grows or afterwards. It only reads the recording, so
 * any one thread may use it. Write errors are kept in the Output. */
#pragma once

#include "lib/model/recording.h"
#include "lib/os/output.h"

typedef struct SegmentWriter SegmentWriter;

/* The output outlives it. */
SegmentWriter *segment_writer_new (Recording *recording, Output *output);
void segment_writer_free (SegmentWriter *self);

/* Writes whatever is new as whole chunks. */
void segment_writer_update (SegmentWriter *self);

/* The same, and marks the segment as complete. */
void segment_writer_finish (SegmentWriter *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (SegmentWriter, segment_writer_free)
