/* No row refers to a sample or a naming, so those two tables are deferred and read on a worker thread. Nodes
 * change nothing that the worker uses and may be read meanwhile; any other table waits for it. */
#include "lib/formats/stashprof/chunk-reader.h"

#include "lib/formats/stashprof/segment.h"
#include "lib/os/thread.h"

enum
{
  MAX_DEFERRED = 8,
  MIN_THREADED_BYTES = 128 << 10, /* a smaller chunk is not worth a thread */
};

typedef struct
{
  ChunkReader *reader;
  uint64_t offset;
  GByteArray *bytes;
  Table deferred[MAX_DEFERRED];
  uint32_t n_deferred;
  Worker *worker; /* or NULL */
  GError *error;
} Chunk;

struct ChunkReader
{
  Segment *segment;
  ReadBudget *budget;
  Chunk chunks[2];
  Chunk *previous;
  Chunk *current;
};

ChunkReader *
chunk_reader_new (Joiner *joiner, ReadBudget *budget)
{
  ChunkReader *self = g_new0 (ChunkReader, 1);

  self->segment = segment_new (joiner);
  self->budget = budget;
  for (size_t i = 0; i < G_N_ELEMENTS (self->chunks); i++)
    {
      self->chunks[i].reader = self;
      self->chunks[i].bytes = g_byte_array_new ();
    }
  self->previous = &self->chunks[0];
  self->current = &self->chunks[1];
  return self;
}

static bool
join (Chunk *chunk)
{
  worker_join (g_steal_pointer (&chunk->worker));
  return chunk->error == NULL;
}

void
chunk_reader_free (ChunkReader *self)
{
  if (self == NULL)
    return;
  for (size_t i = 0; i < G_N_ELEMENTS (self->chunks); i++)
    {
      join (&self->chunks[i]);
      g_byte_array_unref (self->chunks[i].bytes);
      g_clear_error (&self->chunks[i].error);
    }
  segment_free (self->segment);
  g_free (self);
}

uint8_t *
chunk_reader_make_room (ChunkReader *self, size_t size)
{
  return g_byte_array_set_size (self->current->bytes, (guint) size)->data;
}

static void
read_deferred (gpointer data)
{
  Chunk *chunk = data;

  for (uint32_t i = 0; i < chunk->n_deferred && chunk->error == NULL; i++)
    segment_read_table (chunk->reader->segment, &chunk->deferred[i], chunk->reader->budget, &chunk->error);
  chunk->n_deferred = 0;
}

static bool
catch_up (ChunkReader *self)
{
  if (!join (self->previous))
    return false;
  read_deferred (self->current);
  return self->current->error == NULL;
}

static bool
take_table (ChunkReader *self, Table *table, GError **error)
{
  Chunk *chunk = self->current;
  const bool can_wait = table->id == TABLE_SAMPLES || table->id == TABLE_NAMINGS;

  if ((can_wait ? chunk->n_deferred == MAX_DEFERRED : table->id != TABLE_NODES) && !catch_up (self))
    return false;
  if (!can_wait)
    return segment_read_table (self->segment, table, self->budget, error);
  chunk->deferred[chunk->n_deferred++] = *table;
  return true;
}

static bool
take_tables (ChunkReader *self, GError **error)
{
  Cursor bytes = cursor_init (self->current->bytes->data, self->current->bytes->len, G_LITTLE_ENDIAN);
  Table table;

  while (cursor_remaining (&bytes) > 0)
    {
      table_open (&table, &bytes, segment_get_n_nodes (self->segment));
      if (bytes.failed)
        return fail (error, STASHPROF_ERROR_DAMAGED, "a table runs past its end");
      if (table.id < N_TABLES && !take_table (self, &table, error))
        return false;
    }
  return true;
}

bool
chunk_reader_read (ChunkReader *self, uint64_t offset)
{
  Chunk *chunk = self->current;
  g_autoptr (GError) failure = NULL;

  chunk->offset = offset;
  if (take_tables (self, &failure) && join (self->previous) && chunk->n_deferred > 0 &&
      chunk->bytes->len >= MIN_THREADED_BYTES)
    {
      chunk->worker = worker_start_or_run ("stashprof-rows", read_deferred, chunk);
      self->current = self->previous;
      self->previous = chunk;
      return true;
    }

  /* The deferred tables precede any table that failed, so their errors are reported first. */
  if (!catch_up (self))
    return false;
  chunk->error = g_steal_pointer (&failure);
  return chunk->error == NULL;
}

bool
chunk_reader_wait (ChunkReader *self, uint64_t *offset, GError **error)
{
  const Chunk *chunk = join (self->previous) ? self->current : self->previous;

  *offset = chunk->offset;
  if (chunk->error != NULL)
    g_propagate_error (error, g_error_copy (chunk->error));
  return chunk->error == NULL;
}
