/* What one live recording is of: it opens the engine and the feeds, launches the command, and tells when
 * the target is gone or the time is up. One thread at a time uses it. */
#pragma once

#include "lib/ingest/options.h"
#include "lib/model/recording.h"

typedef struct RunTarget RunTarget;

/* The options are copied. `proc_dir` is a copy of the recorded machine's /proc, or NULL for this machine. */
RunTarget *run_target_new (const RecordOptions *options, const char *proc_dir);

/* Ends the command, if it still runs. */
void run_target_free (RunTarget *self);

/* Adds the engine to the recording's facts. The command waits for run_target_release(). The caller closes
 * the source; NULL if a feed, the target or the engine cannot be had. */
Source *run_target_open_source (RunTarget *self, Recording *recording, GError **error);

/* Of int32_t; empty for the whole system or a cgroup. */
const GArray *run_target_get_pids (const RunTarget *self);

/* Lets the command run, and starts the time. */
bool run_target_release (RunTarget *self, GError **error);

/* On CLOCK_MONOTONIC; INT64_MAX for none. */
int64_t run_target_get_deadline (const RunTarget *self);
bool run_target_is_over (RunTarget *self);

/* False if there is no command; else as launch_shares_signal(). */
bool run_target_shares_signal (RunTarget *self);

/* Whether there is a command that has neither exited nor run out of time. */
bool run_target_command_goes_on (RunTarget *self);

/* Ends the command, with a note if it will not, and returns its status as launch_get_status() does. */
int run_target_end (RunTarget *self, Recording *recording);
