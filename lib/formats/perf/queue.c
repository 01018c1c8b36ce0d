#include "lib/formats/perf/queue.h"

#include "lib/util/min-heap.h"

enum
{
  CHUNK_BYTES = 256 << 10,
  MAX_SPARE_CHUNKS = 32, /* fresh memory costs a page fault for each stack that is copied into it */
  PREFETCH_AHEAD_BYTES = 256,
  PREFETCH_LINES = 3,
  MANY_RUNS = 64,
  NEXT_RUN_LINES = 8,
  LINE_BYTES = 64,
};

/* Holds entries, each followed by its record's body. */
typedef struct
{
  size_t capacity;
  size_t used;
  uint32_t n_users; /* reference count: one per run, and one while being filled */
  _Alignas(8) uint8_t bytes[];
} Chunk;

typedef struct
{
  int64_t time_ns;
  uint32_t size;
  uint32_t type;
  uint16_t misc;
  uint8_t form;
  bool swapped;
} Entry;

/* Consecutive entries of one chunk with non-decreasing timestamps. */
typedef struct
{
  int64_t time_ns; /* of the first */
  uint64_t serial;
  Chunk *chunk;
  uint32_t at;
  uint32_t end;
} Run;

struct PerfQueue
{
  GArray *runs; /* a heap of Run, the earliest on top */
  uint64_t n_runs_made;
  Chunk *chunk;     /* being filled, or NULL */
  Run open;         /* the last run of `chunk`, still growing; open.chunk is NULL if there is none */
  int64_t last_ns;  /* timestamp of the last entry of `open` */
  GPtrArray *spare; /* of Chunk */
  size_t size;      /* of the chunks in use */
};

static size_t
entry_get_stride (size_t body_size)
{
  return sizeof (Entry) + ((body_size + 7) & ~(size_t) 7);
}

static Entry *
chunk_get_entry (Chunk *chunk, size_t at)
{
  return (Entry *) (chunk->bytes + at);
}

static Chunk *
acquire_chunk (PerfQueue *self, size_t needed)
{
  Chunk *chunk;

  if (needed <= CHUNK_BYTES && self->spare->len > 0)
    chunk = g_ptr_array_steal_index_fast (self->spare, self->spare->len - 1);
  else
    chunk = g_malloc (sizeof (Chunk) + MAX (needed, CHUNK_BYTES));
  *chunk = (Chunk){ .capacity = MAX (needed, CHUNK_BYTES), .n_users = 1 };
  self->size += chunk->capacity;
  return chunk;
}

static void
release_chunk (PerfQueue *self, Chunk *chunk)
{
  if (chunk == NULL || --chunk->n_users > 0)
    return;
  self->size -= chunk->capacity;
  if (chunk->capacity == CHUNK_BYTES && self->spare->len < MAX_SPARE_CHUNKS)
    g_ptr_array_add (self->spare, chunk);
  else
    g_free (chunk);
}

static bool
run_precedes (const void *first, const void *second)
{
  const Run *a = first;
  const Run *b = second;

  return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->serial < b->serial;
}

static void
heap_add (GArray *heap, Run run)
{
  g_array_set_size (heap, heap->len + 1);
  min_heap_push (heap->data, heap->len - 1, &run, sizeof run, run_precedes);
}

static void
close_run (PerfQueue *self)
{
  if (self->open.chunk != NULL)
    heap_add (self->runs, self->open);
  self->open.chunk = NULL;
}

static void
close_chunk (PerfQueue *self)
{
  close_run (self);
  release_chunk (self, g_steal_pointer (&self->chunk));
}

PerfQueue *
perf_queue_new (void)
{
  PerfQueue *self = g_new0 (PerfQueue, 1);

  self->runs = g_array_new (FALSE, FALSE, sizeof (Run));
  self->spare = g_ptr_array_new_with_free_func (g_free);
  return self;
}

void
perf_queue_free (PerfQueue *self)
{
  if (self == NULL)
    return;
  close_chunk (self);
  for (guint i = 0; i < self->runs->len; i++)
    release_chunk (self, g_array_index (self->runs, Run, i).chunk);
  g_array_unref (self->runs);
  g_ptr_array_unref (self->spare);
  g_free (self);
}

void
perf_queue_push (PerfQueue *self, const PerfRecord *record, int64_t time_ns)
{
  const size_t size = cursor_remaining (&record->body);
  const size_t stride = entry_get_stride (size);

  if (self->chunk == NULL || stride > self->chunk->capacity - self->chunk->used)
    {
      close_chunk (self);
      self->chunk = acquire_chunk (self, stride);
    }

  Chunk *chunk = self->chunk;
  Entry *entry = chunk_get_entry (chunk, chunk->used);

  if (self->open.chunk == NULL || time_ns < self->last_ns)
    {
      close_run (self);
      self->open =
          (Run){ .time_ns = time_ns, .serial = self->n_runs_made++, .chunk = chunk, .at = chunk->used };
      chunk->n_users++;
    }
  *entry = (Entry){ time_ns, size, record->type, record->misc, record->form, record->body.swapped };
  memcpy (entry + 1, record->body.at, size);
  chunk->used += stride;
  self->open.end = chunk->used;
  self->last_ns = time_ns;
}

void
perf_queue_take (PerfQueue *self, PerfQueue *from)
{
  close_run (self);
  close_chunk (from);
  for (guint i = 0; i < from->runs->len; i++)
    {
      Run run = g_array_index (from->runs, Run, i);

      run.serial += self->n_runs_made;
      heap_add (self->runs, run);
    }
  self->n_runs_made += from->n_runs_made;
  self->size += from->size;
  g_array_set_size (from->runs, 0);
  from->n_runs_made = 0;
  from->size = 0;

  while (self->spare->len > 0 && from->spare->len < MAX_SPARE_CHUNKS)
    g_ptr_array_add (from->spare, g_ptr_array_steal_index_fast (self->spare, self->spare->len - 1));
}

/* With many runs, what was prefetched when a run was last on top has left the cache by its next turn. The
 * next two turns but one go to the children of the top. */
static void
prefetch_next_runs (const PerfQueue *self)
{
  for (guint i = 1; i < MIN (self->runs->len, 3); i++)
    {
      const Run *run = &g_array_index (self->runs, Run, i);

      for (uint32_t line = 0; line < NEXT_RUN_LINES; line++)
        __builtin_prefetch (run->chunk->bytes + MIN (run->at + line * LINE_BYTES, run->end));
    }
}

bool
perf_queue_pop (PerfQueue *self, int64_t until_ns, PerfRecordFunc func, gpointer data)
{
  close_run (self);

  if (self->runs->len == 0 || g_array_index (self->runs, Run, 0).time_ns > until_ns)
    return false;

  Run run = g_array_index (self->runs, Run, 0);
  const Entry *entry = chunk_get_entry (run.chunk, run.at);
  const uint8_t *body = (const uint8_t *) (entry + 1);
  const PerfRecord record = {
    .type = entry->type,
    .misc = entry->misc,
    .form = entry->form,
    .body = { .at = body, .end = body + entry->size, .swapped = entry->swapped },
  };

  run.at += entry_get_stride (entry->size);
  for (uint32_t line = 0; line < PREFETCH_LINES; line++)
    __builtin_prefetch (run.chunk->bytes + MIN (run.at + PREFETCH_AHEAD_BYTES + line * LINE_BYTES, run.end));
  if (self->runs->len > MANY_RUNS)
    prefetch_next_runs (self);
  func (&record, data);
  if (run.at < run.end)
    run.time_ns = chunk_get_entry (run.chunk, run.at)->time_ns;
  else
    {
      release_chunk (self, run.chunk);
      run = g_array_index (self->runs, Run, self->runs->len - 1);
      g_array_set_size (self->runs, self->runs->len - 1);
    }
  if (self->runs->len > 0)
    min_heap_replace_top (self->runs->data, self->runs->len, &run, sizeof run, run_precedes);
  return true;
}

size_t
perf_queue_get_size (const PerfQueue *self)
{
  return self->size + self->runs->len * sizeof (Run);
}
