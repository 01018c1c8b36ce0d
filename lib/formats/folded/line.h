/* Parses one trimmed line of folded stacks. Any thread may call these. */
#pragma once

#include "lib/util/span.h"

enum
{
  MILLION = 1000000,
};

typedef struct
{
  uint64_t whole;
  uint32_t millionths; /* a whole million if it was rounded up to that */
  bool is_negative;
  bool is_rounded;
  bool is_too_large;
} FoldedWeight;

/* Blank, or a comment. */
bool folded_line_is_ignored (Span line);

/* Both take the last word off a line that has more than one. */
bool folded_line_take_word (Span *line, Span *word);
bool folded_line_take_weight (Span *line, FoldedWeight *weight);

/* Likewise for a number that is not a valid weight, such as "1,5" or "1'234", but not a date or a range. */
bool folded_line_take_odd_number (Span *line);

/* Whether the text before the weight looks like frames, rather than a sentence or a log entry. */
bool folded_line_is_like_stack (Span stack);
