/* Turns the stack of an event into one id in a recording's stash, and makes the rows of its thread and
 * process when they are first needed. Use it from the thread that owns the processes. */
#pragma once

#include "lib/ingest/namer.h"
#include "lib/unwind/unwinder.h"

typedef struct StackInterner StackInterner;

/* Stores row ids in the `attachment` of threads and processes, which must start as NULL. The arguments must
 * outlive the interner. */
StackInterner *stack_interner_new (
    Recording *recording, BinaryStore *binaries, Unwinder *unwinder, Namer *namer, uint32_t n_cpus);
void stack_interner_free (StackInterner *self);

/* Sets `sample->thread` and `sample->stack`. */
void stack_interner_intern (StackInterner *self, Thread *thread, const EventStack *stack, Sample *sample);

/* Queues a sample without extras. It is added to the recording by the next stack_interner_flush() at the
 * latest. Stacks are interned much faster in batches. Flush before a process changes its maps. */
void stack_interner_add_later (
    StackInterner *self, Thread *thread, const EventStack *stack, KindId kind, const Sample *sample);
void stack_interner_flush (StackInterner *self);

/* The same, but only if a sample of this process waits. */
void stack_interner_flush_process (StackInterner *self, const Process *process);

/* Frees the caches that only speed up interning, including those of the stash and the catalog. */
void stack_interner_trim (StackInterner *self);

/* Brings the rows of a thread and its process up to date, if they have any. */
void stack_interner_update_rows (StackInterner *self, const Thread *thread);

/* ID_NONE for a process with no sample yet. */
ProcessId stack_interner_find_process (const Process *process);
