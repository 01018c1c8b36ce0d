/* The facts that a live recording starts with. Any thread may call these. */
#pragma once

#include "lib/ingest/options.h"
#include "lib/model/recording.h"

/* Adds facts about this machine and the target. */
void facts_describe_run (Recording *recording, const RecordOptions *options);

/* Adds the wall-clock start time. `time_ns` is a recent CLOCK_MONOTONIC timestamp. */
void facts_note_start (Recording *recording, int64_t time_ns);
