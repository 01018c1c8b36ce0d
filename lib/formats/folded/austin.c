#include "lib/formats/folded/austin.h"

AustinMode
austin_read_comment (AustinMode mode, Span comment)
{
  static const char *const names[] = {
    [AUSTIN_WALL] = "wall", [AUSTIN_CPU] = "cpu", [AUSTIN_MEMORY] = "memory", [AUSTIN_FULL] = "full"
  };

  if (span_starts_with (comment, "# austin:"))
    return AUSTIN_NAMED;
  if (mode == AUSTIN_NAMED && span_take (&comment, "# mode:"))
    for (AustinMode named = AUSTIN_WALL; named <= AUSTIN_FULL; named++)
      if (span_equals (span_trim (comment), names[named]))
        return named;
  return mode;
}

/* The full mode has "TIME,IDLE,MEMORY". Memory is the change since the sample before. */
bool
austin_parse_weights (AustinMode mode, Span word, AustinWeights *weights)
{
  uint64_t is_idle = 0;

  *weights = (AustinWeights){ 0 };
  if (mode != AUSTIN_MEMORY &&
      !span_take_decimal (&word, UINT64_MAX, mode == AUSTIN_CPU ? &weights->cpu_us : &weights->wall_us))
    return false;
  if (mode == AUSTIN_FULL)
    {
      if (!span_take (&word, ",") || !span_take_decimal (&word, 1, &is_idle) || !span_take (&word, ","))
        return false;
      weights->cpu_us = is_idle ? 0 : weights->wall_us;
    }
  if (mode == AUSTIN_MEMORY || mode == AUSTIN_FULL)
    {
      uint64_t *n_bytes = span_take (&word, "-") ? &weights->freed_bytes : &weights->grown_bytes;

      if (!span_take_decimal (&word, UINT64_MAX, n_bytes))
        return false;
    }
  return span_is_empty (word);
}

void
austin_emit (const EventSink *sink, Event *sample, const AustinWeights *weights)
{
  static const KindInfo kinds[] = {
    { .name = "wall", .unit = "microseconds", .flags = KIND_HAS_WEIGHT },
    { .name = "cpu", .unit = "microseconds", .flags = KIND_HAS_WEIGHT },
    { .name = "memory", .unit = UNIT_BYTES, .flags = KIND_HAS_WEIGHT },
    { .name = "freed", .unit = UNIT_BYTES, .flags = KIND_HAS_WEIGHT },
  };
  const uint64_t amounts[] = { weights->wall_us, weights->cpu_us, weights->grown_bytes,
                               weights->freed_bytes };

  for (size_t i = 0; i < G_N_ELEMENTS (kinds); i++)
    {
      sample->sample.kind = &kinds[i];
      sample->sample.weight = amounts[i];
      if (amounts[i] != 0)
        event_emit (sink, sample);
    }
}
