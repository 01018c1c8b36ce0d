#include "lib/formats/folded/line.h"

static bool
is_blank (char character)
{
  return character == ' ' || character == '\t';
}

bool
folded_line_take_word (Span *line, Span *word)
{
  const char *start = line->end;

  while (start > line->at && !is_blank (start[-1]))
    start--;
  if (start == line->at)
    return false;
  *word = (Span){ start, line->end };
  *line = span_trim ((Span){ line->at, start });
  return true;
}

static bool
parse_decimal (Span word, FoldedWeight *number)
{
  uint32_t place = MILLION;
  size_t i = 0;

  *number = (FoldedWeight){ 0 };
  for (; i < span_length (word) && g_ascii_isdigit (word.at[i]); i++)
    number->is_too_large |= __builtin_mul_overflow (number->whole, 10, &number->whole) ||
                            __builtin_add_overflow (number->whole, word.at[i] - '0', &number->whole);
  if (i == span_length (word) || span_length (word) == 1 || word.at[i] != '.')
    return i == span_length (word);

  for (; ++i < span_length (word) && g_ascii_isdigit (word.at[i]); place /= 10)
    {
      const uint32_t digit = (uint32_t) (word.at[i] - '0');

      number->millionths += place == 1 ? digit >= 5 : place / 10 * digit;
      number->is_rounded |= place <= 1 && digit != 0;
    }
  return i == span_length (word);
}

/* awk and Python print large and small numbers as "1e+06". */
static bool
parse_exponential (Span word, FoldedWeight *number)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];
  char *end;

  if (span_length (word) >= sizeof text || !g_ascii_isdigit (word.at[0]))
    return false;
  span_copy (word, text, sizeof text);

  const double value = g_ascii_strtod (text, &end);

  if (*end != '\0' || strpbrk (text, "xX") != NULL)
    return false;
  g_ascii_formatd (text, sizeof text, "%.7f", MIN (value, 1e20));
  return parse_decimal ((Span){ text, strchr (text, '\0') }, number);
}

static bool
parse_weight (Span word, FoldedWeight *weight)
{
  const bool has_minus = span_take (&word, "-");

  if (span_is_empty (word) || !(parse_decimal (word, weight) || parse_exponential (word, weight)))
    return false;
  weight->is_negative = has_minus && (weight->whole != 0 || weight->millionths != 0);
  return true;
}

bool
folded_line_take_weight (Span *line, FoldedWeight *weight)
{
  Span rest = *line;
  Span word;

  if (!folded_line_take_word (&rest, &word) || !parse_weight (word, weight))
    return false;
  *line = rest;
  return true;
}

bool
folded_line_take_odd_number (Span *line)
{
  bool has_digit = false;
  Span word;

  if (!folded_line_take_word (line, &word))
    return false;
  for (size_t i = 0; i < span_length (word); i++)
    {
      const bool may_be_sign = i == 0 || g_ascii_tolower (word.at[i - 1]) == 'e';

      if (strchr (may_be_sign ? "0123456789,.+-" : "0123456789,.'eE", word.at[i]) == NULL)
        return false;
      has_digit |= g_ascii_isdigit (word.at[i]);
    }
  return has_digit;
}

bool
folded_line_is_ignored (Span line)
{
  return span_is_empty (line) ||
         (line.at[0] == '#' && (span_length (line) == 1 ||
                                memchr (line.at, ';', span_length (line)) == NULL || is_blank (line.at[1])));
}

/* Such as "2026-01-31", "23:59", "[12.5]" and "10.0.0.1". */
static bool
starts_like_log (Span text)
{
  uint64_t number;

  span_take (&text, "[");
  span_take_blanks (&text);
  return span_take_decimal (&text, UINT64_MAX, &number) && span_length (text) > 1 &&
         strchr ("-/:.", text.at[0]) != NULL && g_ascii_isdigit (text.at[1]) &&
         (span_find (text, " ") != NULL || span_find (text, ":") != NULL);
}

static bool
has_later_word (Span text)
{
  while (span_take_through (&text, " "))
    if (!span_is_empty (text) && g_ascii_isalpha (*text.at))
      return true;
  return false;
}

/* One word, a signature, a placeholder such as "[unknown stack]", or a word and a location in parentheses. */
static bool
is_like_function (Span name)
{
  const Span first = { name.at, span_find (name, " ") != NULL ? span_find (name, " ") : name.end };
  bool has_letter = false;

  for (const char *at = first.at; at < first.end; at++)
    has_letter |= g_ascii_isalpha (*at) || (*at & 0x80) != 0;
  if (!has_letter || strchr (":,=", name.end[-1]) != NULL || span_find (name, "=\"") != NULL ||
      span_find (name, ": ") != NULL || span_find (name, "\t") != NULL)
    return false;
  if (first.end == name.end || (name.at[0] == '[' && span_find (name, "]") == name.end - 1) ||
      first.end[1] == '(' || span_equals (first, "operator") || span_find (name, "::") != NULL)
    return true;

  const char *parenthesis = span_find (name, "(");

  return parenthesis != NULL && parenthesis > name.at && parenthesis[-1] != ' ';
}

bool
folded_line_is_like_stack (Span stack)
{
  const char *semicolon = memchr (stack.at, ';', span_length (stack));
  const Span outermost = { stack.at, semicolon != NULL ? semicolon : stack.end };

  /* A terminal's codes for colours have semicolons too. */
  if (memchr (outermost.at, '\033', span_length (outermost)) != NULL)
    return false;
  /* Stacks may be grouped under a time or an address, but then no message follows. */
  if (starts_like_log (outermost) && (semicolon == NULL || has_later_word (stack)))
    return false;
  if (semicolon == NULL)
    return is_like_function (stack);
  if (semicolon + 1 == stack.end || !is_blank (semicolon[1]))
    return true;

  /* Prose and source code have a blank after a semicolon, but more than one word on some side of it. */
  const Span innermost =
      span_trim ((Span){ (const char *) memrchr (stack.at, ';', span_length (stack)) + 1, stack.end });

  return !span_is_empty (outermost) && !span_is_empty (innermost) &&
         is_like_function (span_trim (outermost)) && is_like_function (innermost);
}
