#include "lib/util/line-splitter.h"

#include <stdbool.h>
#include <string.h>

#include "lib/util/input-limits.h"

struct LineSplitter
{
  LineFunc func;
  gpointer data;
  GString *pending; /* the incomplete last line */
  bool has_returns;
  bool is_overlong;
  uint64_t n_overlong;
};

LineSplitter *
line_splitter_new (LineFunc func, gpointer data)
{
  LineSplitter *self = g_new0 (LineSplitter, 1);

  self->func = func;
  self->data = data;
  self->pending = g_string_new (NULL);
  return self;
}

void
line_splitter_free (LineSplitter *self)
{
  if (self == NULL)
    return;
  g_string_free (self->pending, TRUE);
  g_free (self);
}

static void
emit (const LineSplitter *self, const char *line, size_t length)
{
  if (G_UNLIKELY (self->has_returns))
    {
      length -= length > 0 && line[length - 1] == '\r';
      for (const char *end; (end = memchr (line, '\r', length)) != NULL; line = end + 1)
        {
          self->func (line, end - line, self->data);
          length -= end + 1 - line;
        }
    }
  self->func (line, length, self->data);
}

static void
keep (LineSplitter *self, const char *bytes, size_t length)
{
  if (self->is_overlong)
    return;
  if (self->pending->len + length <= LIMIT_LINE_BYTES)
    {
      g_string_append_len (self->pending, bytes, (gssize) length);
      return;
    }
  self->is_overlong = true;
  self->n_overlong++;
}

static void
end_line (LineSplitter *self, const char *bytes, size_t length)
{
  if (G_LIKELY (self->pending->len == 0 && !self->is_overlong && length <= LIMIT_LINE_BYTES))
    {
      emit (self, bytes, length);
      return;
    }
  keep (self, bytes, length);
  if (!self->is_overlong)
    emit (self, self->pending->str, self->pending->len);
  g_string_truncate (self->pending, 0);
  self->is_overlong = false;
}

void
line_splitter_feed (LineSplitter *self, const char *bytes, size_t length)
{
  const char *const end = bytes + length;

  /* NULs and CRs are rare, so they are looked for once and not in each line. */
  self->has_returns = self->has_returns || (length > 0 && memchr (bytes, '\r', length) != NULL);
  while (bytes < end)
    {
      const char *nul = memchr (bytes, '\0', end - bytes);
      const char *stop = nul != NULL ? nul : end;

      for (const char *newline; (newline = memchr (bytes, '\n', stop - bytes)) != NULL; bytes = newline + 1)
        end_line (self, bytes, newline - bytes);
      if (nul == NULL)
        {
          keep (self, bytes, end - bytes);
          return;
        }
      end_line (self, bytes, nul - bytes);
      bytes = nul + 1;
    }
}

void
line_splitter_finish (LineSplitter *self)
{
  if (self->pending->len > 0 || self->is_overlong)
    end_line (self, "", 0);
}

uint64_t
line_splitter_get_n_overlong (const LineSplitter *self)
{
  return self->n_overlong;
}
