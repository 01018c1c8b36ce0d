/* Reads the columns of one table of a .stashprof chunk. A column that is missing gives zeros and no
 * text; one that runs out, or an id that is out of range, marks the table as failed. */
#pragma once

#include "lib/formats/stashprof/schema.h"
#include "lib/util/id-map.h"
#include "lib/util/varints.h"

typedef struct
{
  uint64_t id;
  uint64_t n_rows;
  uint32_t n_nodes; /* that came before it in its segment */
  bool failed;
  Cursor columns[MAX_COLUMNS]; /* `at` is NULL in a missing one */
  uint64_t previous[MAX_COLUMNS];
} Table;

/* Steps `chunk` over the next table. */
static inline void
table_open (Table *self, Cursor *chunk, uint32_t n_nodes)
{
  const size_t size_before = cursor_remaining (chunk);

  *self = (Table){ .id = cursor_varint (chunk), .n_nodes = n_nodes };
  self->n_rows = cursor_varint (chunk);
  for (uint64_t n_columns = cursor_varint (chunk); n_columns > 0 && !chunk->failed; n_columns--)
    {
      const uint64_t column = cursor_varint (chunk);
      const Cursor bytes = cursor_slice (chunk, cursor_varint (chunk));

      if (column < MAX_COLUMNS)
        self->columns[column] = bytes;
    }
  /* Every row takes a byte at least, so a few bytes cannot ask for many rows. */
  self->failed = chunk->failed || self->n_rows > size_before - cursor_remaining (chunk);
}

static inline void
table_get_many (Table *self, uint32_t column, uint64_t *values, size_t n_values)
{
  if (self->columns[column].at != NULL)
    cursor_varints (&self->columns[column], values, n_values);
  else
    memset (values, 0, n_values * sizeof *values);
  self->failed |= self->columns[column].failed;
}

static inline uint64_t
table_get (Table *self, uint32_t column)
{
  uint64_t value;

  table_get_many (self, column, &value, 1);
  return value;
}

/* For a column that has one value for the whole table. */
static inline uint64_t
table_get_constant (Table *self, uint32_t column)
{
  const Cursor start = self->columns[column];
  const uint64_t value = table_get (self, column);

  self->columns[column] = start;
  return value;
}

static inline uint64_t
unzigzag (uint64_t stored)
{
  return stored >> 1 ^ -(stored & 1);
}

static inline int64_t
table_get_signed (Table *self, uint32_t column)
{
  return (int64_t) unzigzag (table_get (self, column));
}

/* Decodes a stored delta from the previous row into the column's value. */
static inline int64_t
table_add_change (Table *self, uint32_t column, uint64_t stored)
{
  self->previous[column] += unzigzag (stored);
  return (int64_t) self->previous[column];
}

static inline int64_t
table_get_change (Table *self, uint32_t column)
{
  return table_add_change (self, column, table_get (self, column));
}

/* NULL for no text. Valid as long as the chunk. */
static inline const char *
table_get_text (Table *self, uint32_t column)
{
  const char *text = table_get (self, column) != 0 ? cursor_string (&self->columns[column]) : NULL;

  self->failed |= self->columns[column].failed;
  return text;
}

static inline uint32_t
table_check_id (Table *self, uint64_t id, uint64_t limit)
{
  self->failed |= id >= limit;
  return id < limit ? (uint32_t) id : 0;
}
