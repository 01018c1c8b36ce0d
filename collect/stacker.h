/* Turns the stack of an event into one id in a recording's stash, and makes the rows of its thread and
 * process when they are first needed. Use it from the thread that owns the processes. */
#pragma once

#include "collect/namer.h"
#include "unwind/unwinder.h"

typedef struct Stacker Stacker;

/* It keeps its notes in the attachments of threads and processes, which must start empty. The
 * arguments outlive it. */
Stacker *stacker_new (Recording *recording, BinaryStore *binaries, Unwinder *unwinder, Namer *namer);
void stacker_free (Stacker *self);

/* Sets `sample->thread` and `sample->stack`. */
void stacker_intern (Stacker *self, Thread *thread, const EventStack *stack, Sample *sample);

/* Adds a sample with addresses and no extras to the recording, with the next stacker_flush() at the latest.
 * Stacks are interned much faster in batches. Flush before a process changes its maps. */
void
stacker_add_later (Stacker *self, Thread *thread, const EventStack *stack, KindId kind, const Sample *sample);
void stacker_flush (Stacker *self);

/* Gives up the memory that only makes adding stacks fast: its own, the stash's and the catalog's. */
void stacker_trim (Stacker *self);

/* Brings the rows of a thread and its process up to date, if they have any. */
void stacker_update_rows (Stacker *self, const Thread *thread);

/* ID_NONE for a process with no sample yet. */
ProcessId stacker_find_process (const Process *process);
