/* Adds several parts to one recording: the segments of a file, or the files of a merge. It lays their
 * clocks on one, finds the processes, threads and counters that go on from an earlier part, and keeps
 * hosts apart. Use it from the thread that adds to the recording. */
#pragma once

#include "lib/model/recording.h"

typedef struct Joiner Joiner;

/* The recording outlives it. Hosts that its hostname fact lists count as seen. */
Joiner *joiner_new (Recording *recording);
void joiner_free (Joiner *self);

Recording *joiner_get_recording (const Joiner *self);

/* Before the first part: shows it the functions of one that is to come, whose catalog outlives it. Other
 * parts that know less about the same functions then share them. */
void joiner_foresee_functions (Joiner *self, const Catalog *catalog);

/* All that follows is of a new part. A `host` overrules what the part says; it may be NULL. */
void joiner_begin_part (Joiner *self, const char *host);

/* Learns of the part's host, boot or start. The caller adds the fact to the recording, if it wants it. */
void joiner_take_fact (Joiner *self, const char *key, const char *value);

/* After the facts: what to add to the times of a part that starts at `start_ns`. The functions below take
 * times to which it has been added. */
int64_t joiner_place (Joiner *self, int64_t start_ns);

ProcessId joiner_add_process (Joiner *self, const RecordedProcess *process);
void joiner_update_process (Joiner *self, ProcessId id, const RecordedProcess *process);
ThreadId joiner_add_thread (Joiner *self, const RecordedThread *thread);
CounterId joiner_add_counter (Joiner *self, const Counter *counter);
void joiner_add_mark (Joiner *self, const Mark *mark);

/* Once for each module of the part. */
ModuleId joiner_add_module (Joiner *self, const Module *module);
FunctionId joiner_add_function (Joiner *self, const Function *function);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Joiner, joiner_free)
