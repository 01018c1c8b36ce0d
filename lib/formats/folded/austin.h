/* What Austin, a sampler for Python, adds to folded stacks: comments that state what the weights measure, and
 * up to three weights on a line. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/util/span.h"

typedef enum
{
  AUSTIN_ABSENT,
  AUSTIN_NAMED, /* the "# austin:" comment was seen, but no mode yet */
  AUSTIN_WALL,
  AUSTIN_CPU,
  AUSTIN_MEMORY,
  AUSTIN_FULL,
} AustinMode;

typedef struct
{
  uint64_t wall_us;
  uint64_t cpu_us;
  uint64_t grown_bytes;
  uint64_t freed_bytes;
} AustinWeights;

/* The mode of the lines that follow a trimmed comment. */
AustinMode austin_read_comment (AustinMode mode, Span comment);

/* `word` is the last of a line, and `mode` comes after AUSTIN_NAMED. */
bool austin_parse_weights (AustinMode mode, Span word, AustinWeights *weights);

/* Emits `sample` in each kind that it has a weight for. */
void austin_emit (const EventSink *sink, Event *sample, const AustinWeights *weights);
