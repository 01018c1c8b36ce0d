/* The facts that a live recording starts with. Any thread may call these. */
#pragma once

#include "lib/ingest/options.h"
#include "lib/model/recording.h"

/* This machine, and what was asked for. */
void facts_describe_run (Recording *recording, const RecordOptions *options);

/* That the recording starts at a recent time of CLOCK_MONOTONIC. */
void facts_note_start (Recording *recording, int64_t time_ns);
