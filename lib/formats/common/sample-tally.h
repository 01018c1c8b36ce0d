/* Converts weights to sample counts, for formats that have no weights. Use these from one thread. Every
 * sample represents the same weight, and remainders carry over to the next row, so shares stay true. The
 * weight of a sample (its "worth") is stored where other tools ignore it, so that we can read it back. */
#pragma once

#include "lib/model/samples.h"
#include "lib/util/error.h"

typedef struct
{
  const KindInfo *kind;
  uint64_t quantum; /* the weight of one sample */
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

/* The kind and weight of one sample in a file. It must not be moved after sample_worth_read(). */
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

/* Parses the text of sample_tally_print_worth(). Call it before emitting any sample. Calls after the first
 * valid text are ignored; invalid text emits a note. */
void sample_worth_read (SampleWorth *self, const char *text, const EventSink *sink);
