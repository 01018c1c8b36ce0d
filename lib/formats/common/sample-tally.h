/* Turns weights into numbers of plain samples, for formats that have no weights. Each sample stands for
 * the same weight, and what is left of one weight is carried into the next, so shares stay true.
 * The file says what a sample is worth, in a place that other tools ignore, so that we can read the
 * kind and the weights back. Use these from one thread. */
#pragma once

#include "lib/model/samples.h"
#include "lib/util/error.h"

typedef struct
{
  const KindInfo *kind;
  uint64_t quantum; /* the weight that one sample stands for */
  uint64_t carry;
  bool is_exact; /* every weight is a multiple of `quantum` */
} SampleTally;

/* For a format that stores counts, whose sum may be at most `max_count`. */
bool
sample_tally_init_for_counts (SampleTally *self, const Samples *samples, uint64_t max_count, GError **error);

/* For a format that stores each sample, where a large count would make a large file. */
bool sample_tally_init_for_repeats (SampleTally *self, const Samples *samples, GError **error);

uint64_t sample_tally_take (SampleTally *self, uint64_t weight);

/* "QUANTUM SCALE UNIT KIND exact|rounded", with nothing in it that XML or JSON would escape; NULL if a
 * sample is just a sample of `cpu`. The caller frees it. */
char *sample_tally_print_worth (const SampleTally *self);

/* What one sample of a file stands for. It may not move once it has been read. */
typedef struct
{
  KindInfo kind;
  uint64_t weight;
  char *name; /* the text of `kind`; NULL until it has been read */
  char *unit;
} SampleWorth;

/* One sample of `cpu`, in a format that has the columns `flags`. */
SampleWorth sample_worth_init (KindFlags flags);
void sample_worth_clear (SampleWorth *self);

/* Takes the text of sample_tally_print_worth(), before any sample is emitted. Only the first counts, and one
 * that is damaged gets a note. */
void sample_worth_read (SampleWorth *self, const char *text, const EventSink *sink);
