/* Fills a recording, from an engine or from a file, and names its frames as they appear.
 *
 * One thread at a time calls the functions that change it. Those marked as waiting belong on another
 * thread than a window's main loop. The getters and collector_create_profile() may be called from any
 * thread meanwhile. */
#pragma once

#include "lib/analysis/profile.h"
#include "lib/formats/format.h"
#include "lib/ingest/options.h"
#include "lib/ingest/segmenter.h"

typedef struct Collector Collector;

typedef enum
{
  COLLECTOR_FIRST_SAMPLE, /* since the start or the last reset */
  COLLECTOR_ENDED,        /* the target is gone, the time is up, or the engine failed: call _stop() */
} CollectorNews;

/* Called from the main context that was the thread's default in collector_new(). */
typedef void (*CollectorFunc) (CollectorNews news, gpointer data);

/* `callback` may be NULL. */
Collector *collector_new (CollectorFunc callback, gpointer data);

/* Stops it first, if it runs. Recordings and profiles live on. */
void collector_free (Collector *self);

/* Both are copied, and count from the next start or open. */
void collector_set_record_options (Collector *self, const RecordOptions *options);
void collector_set_machine_options (Collector *self, const MachineOptions *options);

/* From the next start, the recording is cut into pieces as it runs, and cannot be reset. The collector's own
 * recording is the piece that is being filled, and after a stop the last one. */
void collector_set_cutting (Collector *self, const Cutting *cutting);

/* Has `func` called inside collector_start(), on its thread, once the engine runs and before the command
 * does: the last moment at which a terminal is ours alone. It gets the data of collector_new(). */
typedef void (*CollectorReadyFunc) (Recording *recording, gpointer data);
void collector_set_ready_func (Collector *self, CollectorReadyFunc func);

/* Starts a new recording, and the command if there is one. On failure the old recording stays. Waits
 * for the kernel to set up. */
bool collector_start (Collector *self, GError **error);

/* Stops sampling, puts the kernel's state back, ends a command that still runs, and waits for the
 * names. It fails if the engine failed at any time; what was recorded stays, and the command is spared. */
bool collector_stop (Collector *self, GError **error);

/* For a failure of the caller's. A spared command runs on until collector_end_command(), the next start or
 * collector_free(). */
bool collector_stop_sparing_command (Collector *self, GError **error);

/* False once that command has exited, or the recording's time is up. */
bool collector_has_spared_command (Collector *self);
void collector_end_command (Collector *self);

/* After a SIGINT, SIGTERM or SIGHUP: whether the command got it too, and should be left to end by itself.
 * Only the first call for a command can say yes. */
bool collector_command_shares_signal (Collector *self);

/* Pauses or resumes. */
bool collector_set_tracing (Collector *self, bool on, GError **error);

/* Ends the present piece, if the recording is being cut. */
void collector_cut (Collector *self);

/* Replaces the recording with an empty one. A running collector goes on into that. */
void collector_reset (Collector *self);

/* Reads a file ("-" for standard input) into a new recording, which grows meanwhile. Waits for the
 * end of the file and for the names. After a failure or a cancel, the recording holds what was read,
 * unless the file overspent its budget. */
bool collector_open (Collector *self, const char *path, Progress *progress, GError **error);

/* The same from a stream of the caller's. */
bool collector_read (Collector *self, Input *input, Progress *progress, GError **error);

/* Opens one or more files, up to a NULL, as one recording. Each is shown while it is read, and their merge
 * at the end, with our own format as its format. `hosts` may be NULL; else it has, for each path, NULL or
 * the name of the file's machine. */
bool collector_open_many (
    Collector *self, const char *const *paths, const char *const *hosts, Progress *progress, GError **error);

/* After a stop or an open: asks DEBUGINFOD_URLS, if set, for what is missing, and names frames anew.
 * Waits. True if any name changed. */
bool collector_download_names (Collector *self, Progress *progress);

bool collector_is_running (const Collector *self);

/* The format that was opened, or NULL for a live recording. */
const Format *collector_get_format (const Collector *self);

/* After a stop: the command's exit status as a shell gives it; 0 if there was none or we ended it. */
int collector_get_exit_status (const Collector *self);

/* Of the kind that is shown first. */
uint64_t collector_get_n_samples (Collector *self);

/* A new reference; never NULL. */
Recording *collector_get_recording (Collector *self);

/* A profile of what has arrived so far; `selection` may be NULL. It reuses the work done for the last
 * one, and waits a moment for names that are on their way. */
Profile *collector_create_profile (Collector *self, const Selection *selection);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Collector, collector_free)
