#include "lib/formats/common/sample-tally.h"

#include <inttypes.h>

enum
{
  /* Counts of samples are kept exactly up to here, or up to this many for each row. */
  MAX_EXACT_COUNT = 1 << 20,
  MAX_EXACT_PER_ROW = 16,

  /* Enough samples to show shares to a hundredth of a percent. */
  MIN_RESOLUTION = 10000,
};

typedef enum
{
  WORD_QUANTUM,
  WORD_SCALE,
  WORD_UNIT,
  WORD_KIND,
  WORD_EXACTNESS,
  N_WORDS,
} Word;

static uint64_t
greatest_common_weight (const Samples *samples)
{
  uint64_t common = 0;

  for (size_t i = 0; i < samples_get_length (samples) && common != 1; i++)
    for (uint64_t other = samples_get (samples, i).weight; other != 0;)
      {
        const uint64_t rest = common % other;

        common = other;
        other = rest;
      }
  return MAX (common, 1);
}

bool
sample_tally_init_for_counts (SampleTally *self, const Samples *samples, uint64_t max_count, GError **error)
{
  const uint64_t total = samples_get_weight (samples);
  const uint64_t common = greatest_common_weight (samples);

  *self = (SampleTally){ .kind = samples_get_kind (samples),
                         .quantum = total == 0 ? 1 : (total - 1) / max_count + 1 };
  if (total == UINT64_MAX)
    return fail (error, STASHPROF_ERROR_UNSUPPORTED, "the weights of %s add up to more than 64 bits hold",
                 self->kind->name);
  if (!kind_weighs_samples (self->kind) || self->quantum > 1)
    self->quantum = MAX (self->quantum, common);
  self->is_exact = common % self->quantum == 0;
  return true;
}

bool
sample_tally_init_for_repeats (SampleTally *self, const Samples *samples, GError **error)
{
  const uint64_t n_rows = samples_get_length (samples);
  const bool is_counted = kind_weighs_samples (samples_get_kind (samples));
  const uint64_t max_count =
      is_counted ? MAX (n_rows * MAX_EXACT_PER_ROW, MAX_EXACT_COUNT) : MAX (n_rows, MIN_RESOLUTION);

  return sample_tally_init_for_counts (self, samples, max_count, error);
}

uint64_t
sample_tally_take (SampleTally *self, uint64_t weight)
{
  /* No overflow: the carry is part of earlier weights, and all of them fit in 64 bits. */
  const uint64_t sum = self->carry + weight;

  self->carry = sum % self->quantum;
  return sum / self->quantum;
}

char *
sample_tally_print_worth (const SampleTally *self)
{
  if (kind_weighs_samples (self->kind) && self->quantum == 1 && strcmp (self->kind->name, kind_cpu.name) == 0)
    return NULL;

  g_autofree char *unit = g_uri_escape_string (self->kind->unit, NULL, FALSE);
  g_autofree char *name = g_uri_escape_string (self->kind->name, ":/", FALSE);

  return g_strdup_printf ("%" PRIu64 " %u %s %s %s", self->quantum, MAX (self->kind->scale, 1), unit, name,
                          self->is_exact ? "exact" : "rounded");
}

SampleWorth
sample_worth_init (KindFlags flags)
{
  return (SampleWorth){ .kind = { .name = kind_cpu.name, .unit = UNIT_SAMPLES, .flags = flags },
                        .weight = 1 };
}

void
sample_worth_clear (SampleWorth *self)
{
  g_clear_pointer (&self->name, g_free);
  g_clear_pointer (&self->unit, g_free);
}

static bool
parse_worth (SampleWorth *self, GStrv words)
{
  guint64 weight;
  guint64 scale;

  if (g_strv_length (words) != N_WORDS ||
      !g_ascii_string_to_unsigned (words[WORD_QUANTUM], 10, 1, UINT64_MAX, &weight, NULL) ||
      !g_ascii_string_to_unsigned (words[WORD_SCALE], 10, 1, UINT32_MAX, &scale, NULL) ||
      !g_regex_match_simple ("^10*$", words[WORD_SCALE], 0, 0))
    return false;

  g_autofree char *unit = g_uri_unescape_string (words[WORD_UNIT], NULL);
  g_autofree char *name = g_uri_unescape_string (words[WORD_KIND], NULL);

  if (unit == NULL || name == NULL)
    return false;
  self->kind.unit = self->unit = g_steal_pointer (&unit);
  self->kind.name = self->name = g_steal_pointer (&name);
  self->kind.scale = (uint32_t) scale;
  self->kind.flags |= KIND_HAS_WEIGHT;
  self->weight = weight;
  return true;
}

void
sample_worth_read (SampleWorth *self, const char *text, const EventSink *sink)
{
  g_auto (GStrv) words = g_strsplit (text, " ", N_WORDS);

  if (self->name != NULL)
    return;
  if (!parse_worth (self, words))
    {
      event_emit_note (sink, "The file's weight metadata is damaged: each sample counts as one.");
      return;
    }
  event_emit_kind (sink, &self->kind);
  if (strcmp (words[WORD_EXACTNESS], "exact") != 0)
    {
      g_autofree char *amount = kind_print_weight (&self->kind, self->weight);

      event_emit_note (sink, "When this file was written, its weights were rounded to multiples of %s %s.",
                       amount, self->unit);
    }
}
