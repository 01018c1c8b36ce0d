/* Reads a recorder's live .stashprof stream. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"
#include "lib/os/input.h"

/* Reads up to the end of the next segment, and waits for nothing after it. */
bool stashprof_read_segment (Input *input, Recording *recording, GError **error);

/* Whether the recording came from a stream that ended before its writer had finished. */
bool stashprof_was_cut (const Recording *recording);
