#include "lib/runtimes/v8/instructions.h"

#define ENTER "\x55\x48\x89\xe5" /* push rbp; mov rbp, rsp */
#define LEAVE "\x48\x8b\xe5\x5d" /* mov rsp, rbp; pop rbp */
#define RESERVE_SHORT "\x48\x83\xec"
#define RESERVE_LONG "\x48\x81\xec"

enum
{
  SEQUENCE_BYTES = 4, /* of ENTER and of LEAVE */
  LONGEST_EPILOGUE_BYTES = 24,
  FIRST_HIGH_REGISTER = 8,
};

/* Steps over `bytes` if they come next. */
static bool
accept (Cursor *cursor, const char *bytes)
{
  const size_t size = strlen (bytes);

  return cursor_remaining (cursor) >= size && memcmp (cursor->at, bytes, size) == 0 &&
         cursor_bytes (cursor, size) != NULL;
}

V8Prologue
v8_find_prologue (const uint8_t *code, size_t size)
{
  const uint8_t *found = memmem (code, size, ENTER, SEQUENCE_BYTES);
  V8Prologue self = { .offset = found != NULL ? (size_t) (found - code) : size };
  Cursor cursor = cursor_init (code, size, G_LITTLE_ENDIAN);

  cursor_bytes (&cursor, self.offset + SEQUENCE_BYTES);
  self.pushes_function = accept (&cursor, "\x56\x57"); /* push rsi; push rdi */
  if (self.pushes_function)
    self.frame_bytes = (2 + accept (&cursor, "\x50")) * sizeof (uint64_t); /* push rax */
  else if (accept (&cursor, "\x6a") && cursor_u8 (&cursor) != 0)           /* push MARKER */
    self.frame_bytes = sizeof (uint64_t);
  if (accept (&cursor, RESERVE_SHORT))
    self.frame_bytes += cursor_u8 (&cursor);
  else if (accept (&cursor, RESERVE_LONG))
    self.frame_bytes += cursor_u32 (&cursor);
  return self;
}

static bool
has_bytes_at (Code code, size_t at, const char *bytes)
{
  Cursor cursor = cursor_init (code.bytes, code.size, G_LITTLE_ENDIAN);

  cursor_bytes (&cursor, at);
  return accept (&cursor, bytes);
}

/* After LEAVE, a function that was given more arguments than it declares drops them all:
 *
 *     cmp COUNT, N; jg 1f; ret N
 *  1: pop R; lea rsp, [rsp + 8 * COUNT]; push R; ret
 */
static V8ReturnPlace
follow_epilogue (Code code, size_t start, uint32_t *number)
{
  Cursor cursor = cursor_init (code.bytes, code.size, G_LITTLE_ENDIAN);
  const uint8_t *pc = code.bytes + code.at;

  cursor_bytes (&cursor, start);
  if (cursor.at == pc)
    return V8_RETURN_ON_TOP;
  if (!accept (&cursor, "\x48\x83") && !accept (&cursor, "\x49\x83"))
    return V8_RETURN_IN_FRAME;
  cursor_bytes (&cursor, 2);
  cursor_bytes (&cursor, accept (&cursor, "\x0f\x8f") ? 4 : 2);
  if (!accept (&cursor, "\xc2"))
    return V8_RETURN_IN_FRAME;
  cursor_u16 (&cursor);
  if (pc <= cursor.at)
    return V8_RETURN_ON_TOP;
  if (!accept (&cursor, "\x41"))
    return V8_RETURN_IN_FRAME;
  *number = FIRST_HIGH_REGISTER + (cursor_u8 (&cursor) & 7);
  cursor_bytes (&cursor, 4);
  if (pc <= cursor.at)
    return V8_RETURN_IN_REGISTER;
  cursor_bytes (&cursor, 2);
  return pc == cursor.at ? V8_RETURN_ON_TOP : V8_RETURN_IN_FRAME;
}

V8ReturnPlace
v8_find_return_address (Code code, uint32_t *number)
{
  if (has_bytes_at (code, code.at, ENTER) || has_bytes_at (code, code.at, "\xc3") ||
      has_bytes_at (code, code.at, "\xc2"))
    return V8_RETURN_ON_TOP;
  if (code.at > 0 && has_bytes_at (code, code.at - 1, ENTER))
    return V8_RETURN_UNDER_TOP;
  for (size_t end = code.at; end >= SEQUENCE_BYTES && code.at - end <= LONGEST_EPILOGUE_BYTES; end--)
    if (has_bytes_at (code, end - SEQUENCE_BYTES, LEAVE))
      return follow_epilogue (code, end, number);
  return V8_RETURN_IN_FRAME;
}
