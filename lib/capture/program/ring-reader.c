#include "lib/capture/program/ring-reader.h"

#include <string.h>

enum
{
  /* With more holes than this, the oldest is assumed to belong to a killed writer. */
  MAX_HOLES = 4096,
};

typedef enum
{
  SLOT_OPEN,
  SLOT_HELD,     /* a hole: claimed by a writer, but unfinished when the reader passed */
  SLOT_RELEASED, /* no longer a hole, but writers skip it until the reader next passes */
} SlotState;

struct RingReader
{
  StashprofBuffer_ *buffer;
  uint64_t tail;
  bool is_damaged;
  uint64_t holes[MAX_HOLES]; /* positions: a ring, oldest first */
  uint32_t first_hole;
  uint32_t n_holes;
  uint8_t states[STASHPROF_N_SLOTS_];
};

typedef struct
{
  uint8_t *at;
  const uint8_t *last; /* where the longest record still fits */
} Space;

RingReader *
ring_reader_new (StashprofBuffer_ *buffer)
{
  RingReader *self = g_new0 (RingReader, 1);

  self->buffer = buffer;
  return self;
}

bool
ring_reader_is_damaged (const RingReader *self)
{
  return self->is_damaged;
}

/* Returns the record's number of slots, or 0 if no finished record starts at `position`. */
static inline uint32_t
copy_record (const RingReader *self, uint64_t position, Space *space)
{
  const uint32_t *first = self->buffer->slots[position % STASHPROF_N_SLOTS_];
  uint8_t *n_slots = space->at + offsetof (StashprofRecord_, n_slots);

  if (__atomic_load_n (first, __ATOMIC_ACQUIRE) != stashprof_stamp_ (position))
    return 0;
  memcpy (space->at, first, STASHPROF_SLOT_BYTES_);
  *n_slots = CLAMP (*n_slots, 1, STASHPROF_MAX_RECORD_SLOTS_);
  for (uint32_t i = 1; i < *n_slots; i++)
    memcpy (space->at + i * STASHPROF_SLOT_BYTES_, self->buffer->slots[(position + i) % STASHPROF_N_SLOTS_],
            STASHPROF_SLOT_BYTES_);
  space->at += *n_slots * STASHPROF_SLOT_BYTES_;
  return *n_slots;
}

static uint64_t *
hole_at (RingReader *self, uint32_t index)
{
  return &self->holes[(self->first_hole + index) % MAX_HOLES];
}

static void
revisit_holes (RingReader *self, Space *space)
{
  uint64_t copied_end = 0;
  uint32_t n_kept = 0;

  for (uint32_t i = 0; i < self->n_holes; i++)
    {
      const uint64_t position = *hole_at (self, i);

      if (position >= copied_end && space->at <= space->last)
        copied_end = position + copy_record (self, position, space);
      if (position < copied_end)
        self->states[position % STASHPROF_N_SLOTS_] = SLOT_RELEASED;
      else
        *hole_at (self, n_kept++) = position;
    }
  self->n_holes = n_kept;
}

static void
set_state (RingReader *self, uint64_t position, SlotState state)
{
  self->states[position % STASHPROF_N_SLOTS_] = (uint8_t) state;
  __atomic_store_n (&self->buffer->is_held[position % STASHPROF_N_SLOTS_], state != SLOT_OPEN,
                    __ATOMIC_RELAXED);
}

static void
add_hole (RingReader *self, uint64_t position)
{
  if (self->n_holes == MAX_HOLES)
    {
      self->states[*hole_at (self, 0) % STASHPROF_N_SLOTS_] = SLOT_RELEASED;
      self->first_hole++;
      self->n_holes--;
    }
  *hole_at (self, self->n_holes++) = position;
  set_state (self, position, SLOT_HELD);
}

/* Copies the record at `position`, or skips one slot. Returns the number of slots consumed. */
static inline uint32_t
pass (RingReader *self, uint64_t position, Space *space)
{
  const SlotState state = self->states[position % STASHPROF_N_SLOTS_];
  const uint32_t n_slots = state == SLOT_OPEN ? copy_record (self, position, space) : 0;

  if (G_LIKELY (n_slots > 0))
    return n_slots;
  if (state == SLOT_OPEN)
    add_hole (self, position);
  else if (state == SLOT_RELEASED)
    set_state (self, position, SLOT_OPEN);
  return 1;
}

size_t
ring_reader_read (RingReader *self, uint8_t *bytes, size_t capacity, bool *has_more)
{
  /* Load the head first: any record that one below the head depends on is finished by now, even in a hole. */
  const uint64_t head = __atomic_load_n (&self->buffer->head, __ATOMIC_ACQUIRE);
  Space space = { bytes, bytes + capacity - RING_MAX_RECORD_BYTES };

  *has_more = false;
  self->is_damaged |= head - self->tail > STASHPROF_N_SLOTS_;
  if (self->is_damaged)
    return 0;
  revisit_holes (self, &space);
  while (self->tail < head && space.at <= space.last)
    self->tail += pass (self, self->tail, &space);
  __atomic_store_n (&self->buffer->tail, self->tail, __ATOMIC_RELEASE);
  *has_more = space.at > space.last;
  return (size_t) (space.at - bytes);
}
