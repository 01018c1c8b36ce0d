/* Writes what `record` records: as it grows, whole at the end, as one file for each period, or from a ring.
 * A growing file is cut into segments, so that only the last is in memory.
 * A reader that stalls must not keep a signal from stopping the engine, so the writing is done on other
 * threads. The main thread calls these functions. */
#pragma once

#include "cli/always-on.h"
#include "cli/destination.h"
#include "collector.h"

typedef struct Saver Saver;

/* Before the collector starts. It fails if nothing can be written there, and may wait for the reader of a
 * FIFO. The arguments outlive it. */
Saver *
saver_new (const Destination *destination, const AlwaysOn *always_on, Collector *collector, GError **error);
void saver_free (Saver *self);

/* From the collector's CollectorReadyFunc. */
void saver_begin (Saver *self, Recording *recording);

/* Whether it writes to a pipe, whose reader may stall or go away. */
bool saver_has_reader (const Saver *self);

/* Once the collector runs. Returns a descriptor that becomes readable when all is written or writing has
 * failed; -1 on failure. */
int saver_start (Saver *self, GError **error);

/* Says that the collector has stopped. */
void saver_end (Saver *self);

/* Whether it asks debuginfod for names before it ends. */
bool saver_downloads_names (const Saver *self);
void saver_skip_downloads (Saver *self);

/* Once the descriptor is readable: prints what was written, or fails. */
bool saver_finish (Saver *self, GError **error);

/* The notes of the recording and the news of files, each once. The caller frees the array. */
GPtrArray *saver_take_messages (Saver *self, const Recording *recording);

/* "1,204 samples in 1.2 s, 0 lost; ENDING", over all segments and with the kinds that fit. The caller frees
 * it.
 */
char *saver_describe_counts (Saver *self, const char *ending, size_t max_bytes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Saver, saver_free)
