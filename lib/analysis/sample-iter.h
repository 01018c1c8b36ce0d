/* Goes through the samples that a selection has, one at a time, weighed as its measure weighs them.
 * A wait counts for the part of it that lies in the range. Use a iterator from one thread. */
#pragma once

#include "lib/analysis/call-tree.h"
#include "lib/analysis/fields.h"

/* The states that a thread has besides those of a recorded wait. */
#define WAIT_RUNNING "running"
#define WAIT_RUNNABLE "runnable" /* woken, and still without a CPU */

typedef struct SampleIter SampleIter;

typedef struct
{
  Sample sample;
  size_t index;        /* among the measure's recorded samples; SIZE_MAX for the running time in `wall` */
  uint64_t count;      /* the events that it sums; 0 for all but one part of a wait */
  bool is_second_part; /* see sample_iter_tell_apart() */
  FunctionId leaf;     /* the marker that the split puts under its stack, or ID_NONE */
  NodeId node;         /* in the iterator's tree, leaf included; NODE_ROOT without one */
  const char *state;   /* these two are of a wait, and interned */
  int64_t runnable_ns;
} Pick;

/* It covers the samples that there are now, and borrows both arguments. */
SampleIter *sample_iter_new (const Recording *recording, const Selection *selection);

/* The same for one recorded kind, whichever the selection names. */
SampleIter *sample_iter_new_for_kind (const Recording *recording, const Selection *selection, KindId kind);
void sample_iter_free (SampleIter *self);

const Measure *sample_iter_get_measure (const SampleIter *self);

/* Whether it would give just the recorded samples of the selected threads and times. */
bool sample_iter_is_plain (const SampleIter *self);

/* The next five come before the first pick.
 *
 * Has each pick carry the leaf of the selection's split. */
void sample_iter_add_leaves (SampleIter *self);

/* The same for a copy, which gets leaves only if the selection names a split or a marker. */
void sample_iter_add_named_leaves (SampleIter *self);

/* Where the field is a wait's state, has a woken wait come as two picks, the second of them runnable. */
void sample_iter_tell_apart (SampleIter *self, FieldId field);

/* Updates `tree`, which is for the selection's transforms and ours alone meanwhile. Picks then have their
 * nodes, and those that a focus drops are left out. */
void sample_iter_use_tree (SampleIter *self, CallTree *tree);

/* Leaves out what a focus drops, for one who has no tree. */
void sample_iter_follow_focus (SampleIter *self, Recording *recording);

/* False at the end. */
bool sample_iter_next (SampleIter *self, Pick *pick);

/* As a copy keeps it. */
ExtraValue sample_iter_get_field (SampleIter *self, const Pick *pick, FieldId field);

/* As it is shown: a waker without a name is `[interrupt]` or `[unknown]`. */
ExtraValue sample_iter_get_value (SampleIter *self, const Pick *pick, FieldId field);

/* What a file call read or wrote; nothing for any other call. */
uint64_t sample_iter_get_bytes_moved (const SampleIter *self, const Pick *pick, bool *is_write);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (SampleIter, sample_iter_free)
