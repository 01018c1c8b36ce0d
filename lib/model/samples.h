/* The samples of one kind, as columns, in the order of their arrival: time order, except that a CPU
 * may lag and that joined files follow each other. One thread appends; any thread may read the samples
 * below a length that it has loaded. */
#pragma once

#include "lib/event.h"
#include "stackstash.h"

typedef struct Samples Samples;
typedef uint32_t ThreadId;

typedef struct
{
  ThreadId thread;
  StackId stack;
  int64_t time_ns; /* TIME_UNKNOWN without KIND_HAS_TIME */
  uint64_t weight; /* 1 without KIND_HAS_WEIGHT */
  int32_t cpu;     /* or CPU_UNKNOWN */
} Sample;

/* Up to BLOCK_ITEMS samples in a row, for passes over many. */
typedef struct
{
  size_t length;
  const ThreadId *threads;
  const StackId *stacks;
  const int64_t *times_ns; /* NULL without KIND_HAS_TIME */
  const uint64_t *weights; /* NULL without KIND_HAS_WEIGHT */
  int64_t earliest_ns;     /* no time in the run lies outside these two */
  int64_t latest_ns;
} SampleRun;

/* The text in `kind` outlives the samples; the rest is copied. */
Samples *samples_new (const KindInfo *kind);
void samples_free (Samples *self);

/* Its scale is at least 1. */
const KindInfo *samples_get_kind (const Samples *self);

/* `extras` are those of each sample in turn. Their text outlives the samples. */
void samples_append (Samples *self, const Sample *samples, size_t n_samples, const ExtraValue *extras);

size_t samples_get_length (const Samples *self);

/* The sum of the weights, saturating at UINT64_MAX. */
uint64_t samples_get_weight (const Samples *self);

/* How many samples were taken: the length, except where a row stands for several samples. */
uint64_t samples_get_count (const Samples *self);

Sample samples_get (const Samples *self, size_t index);
ExtraValue samples_get_extra (const Samples *self, size_t index, uint32_t extra);

/* The run that starts at `first`, a multiple of BLOCK_ITEMS, among the first `length` samples. */
SampleRun samples_get_run (const Samples *self, size_t first, size_t length);

/* Whether a weight is a number of samples, so that one row may stand for several. */
bool kind_weighs_samples (const KindInfo *kind);

/* A human-readable weight: "1,204 samples", "3.20 s", "12.5 MiB". The caller frees it. */
char *kind_describe_weight (const KindInfo *kind, uint64_t weight);

/* A weight as an exact decimal number of the kind's unit, for files. The caller frees it. */
char *kind_print_weight (const KindInfo *kind, uint64_t weight);
