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
Source *run_target_open_source (RunTarget *self, RunState *run, Recording *recording, GError **error);

/* Of int32_t; empty for the whole system or a cgroup. */
const GArray *run_target_get_pids (const RunTarget *self);

/* Lets the command run, and starts the time. */
bool run_target_release (RunTarget *self, GError **error);

/* On CLOCK_MONOTONIC; INT64_MAX for none. */
int64_t run_target_get_deadline (const RunTarget *self);
bool run_target_is_over (RunTarget *self);

/* After a SIGINT, SIGTERM or SIGHUP: whether the command got it too, and should be left to end by itself.
 * Only the first call can say yes. It may be called while the worker checks run_target_is_over(). */
bool run_target_shares_signal (RunTarget *self);

/* Whether there is a command that has neither exited nor run out of time. */
bool run_target_command_goes_on (RunTarget *self);

/* Says that the recording has stopped, and ends the command unless it is to be spared. The recording then
 * says whether the command ran to its end. */
void run_target_stop (RunTarget *self, Recording *recording, bool spares_command);

/* After the stop: ends a command that was spared. Returns the exit status as a shell gives it; 0 if there was
 * no command or we ended it. */
int run_target_end (RunTarget *self);
