#include "preload/stacks.h"

#include "preload/modules.h"

enum
{
  N_WAYS = 8,
  MIN_ENTRY_BITS = 13,
  MAX_ENTRY_BITS = 22,
  GROWTH_BITS = 3,
  NO_NODE = 0, /* in the table, which holds no roots */
};

#define NODE_MASK ((UINT64_C (1) << NODE_BITS) - 1)

/* A set-associative cache. An entry holds a node id in its low bits and the key's upper bits above; the key's
 * low bits select the set. An evicted stack just gets a second id, and the recorder merges the two. So the
 * table needs no lock, and it grows by using more of its pages. */
static uint64_t *entries;
static uint32_t entry_bits = MIN_ENTRY_BITS;
static uint32_t n_unloads;

/* The writer's id in the upper 32 bits, and its next node id in the lower. */
static uint64_t numbering;

/* The outermost frames of a stack that have no node yet, as many as one record takes. */
typedef struct
{
  uint64_t seed;
  uint64_t hash; /* of the stack from the next frame outwards */
  uint32_t max_frames;
  uint32_t parent;
  uint32_t n_frames;
  uintptr_t addresses[MAX_NODES_IN_RECORD]; /* a ring */
} Search;

bool
stacks_start (void)
{
  entries = writer_map_pages (sizeof *entries << MAX_ENTRY_BITS);
  return entries != NULL;
}

void
stacks_forget (void)
{
  __atomic_fetch_add (&n_unloads, 1, __ATOMIC_RELAXED);
}

static uint64_t
mix (uint64_t value)
{
  value = (value ^ value >> 32) * UINT64_C (0xd6e8feb86659fd93);
  return value ^ value >> 32;
}

static uint64_t *
set_of (uint64_t key)
{
  return &entries[key * N_WAYS & ((UINT64_C (1) << __atomic_load_n (&entry_bits, __ATOMIC_RELAXED)) - 1)];
}

static inline uint32_t
look_up (uint64_t key)
{
  const uint64_t *set = set_of (key);

  for (size_t way = 0; way < N_WAYS; way++)
    {
      const uint64_t entry = __atomic_load_n (&set[way], __ATOMIC_ACQUIRE);

      if ((entry ^ key) <= NODE_MASK)
        return (uint32_t) (entry & NODE_MASK);
    }
  return NO_NODE;
}

/* Inserts at the front of the set, evicting the oldest entry. */
static void
insert (uint64_t key, uint32_t node)
{
  uint64_t *set = set_of (key);
  uint64_t entry = (key & ~NODE_MASK) | node;

  for (size_t way = 0; way < N_WAYS && entry != 0; way++)
    {
      const uint64_t older = __atomic_load_n (&set[way], __ATOMIC_ACQUIRE);

      __atomic_store_n (&set[way], entry, __ATOMIC_RELEASE);
      entry = older;
    }
}

/* The first of `n_nodes` new numbers, or NO_NODE when they have run out. */
static uint32_t
take_numbers (uint32_t writer, uint32_t n_nodes)
{
  uint64_t old = __atomic_load_n (&numbering, __ATOMIC_RELAXED);
  uint32_t bits = __atomic_load_n (&entry_bits, __ATOMIC_RELAXED);
  uint32_t first;

  do
    {
      first = old >> 32 == writer ? (uint32_t) old : N_ROOT_NODES;
      if (first + n_nodes > NODE_MASK)
        return NO_NODE;
    }
  while (!__atomic_compare_exchange_n (&numbering, &old, (uint64_t) writer << 32 | (first + n_nodes), true,
                                       __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  if (first >> (bits - 1) != 0 && bits < MAX_ENTRY_BITS)
    __atomic_store_n (&entry_bits, bits + GROWTH_BITS, __ATOMIC_RELAXED);
  return first;
}

static bool
search_frame (uintptr_t address, void *data)
{
  Search *search = data;
  const uint32_t known = look_up (mix (search->hash + search->seed));

  if (known != NO_NODE)
    {
      search->parent = known;
      return false;
    }
  search->addresses[search->n_frames++ % MAX_NODES_IN_RECORD] = address;
  search->hash = (search->hash - address) * STACK_HASH_INVERSE;
  return search->n_frames < search->max_frames;
}

/* Assigns node ids to the frames in `search`, and returns the innermost, or NO_NODE. They are cached only
 * after the record is written, so that no other thread can refer to them earlier. */
static uint32_t
put_nodes (const Search *search, uint32_t n_nodes, uint32_t writer)
{
  NodesRecord nodes;
  uint64_t hash = search->hash;

  nodes.head.record.spare = (uint16_t) n_nodes;
  nodes.parent = search->parent;
  nodes.first = take_numbers (writer, n_nodes);
  if (nodes.first == NO_NODE)
    return NO_NODE;
  for (uint32_t i = 0; i < n_nodes; i++)
    {
      nodes.addresses[i] = search->addresses[(search->n_frames - 1 - i) % MAX_NODES_IN_RECORD];
      modules_record ((uintptr_t) nodes.addresses[i] - 1, writer);
    }
  writer_put (&nodes.head, RECORD_NODES, &nodes.addresses[n_nodes]);
  for (uint32_t i = 0; i < n_nodes; i++)
    {
      hash = hash * STACK_HASH_BASE + nodes.addresses[i];
      insert (mix (hash + search->seed), nodes.first + i);
    }
  return nodes.first + n_nodes - 1;
}

/* Records the stack's new frames, outermost first, walking the stack once per record. */
static __attribute__ ((noinline)) uint32_t
add_stack (const Caller *caller, const StackSum *sum, uint64_t seed, uint32_t writer)
{
  Search search;

  search.seed = seed;
  search.max_frames = sum->depth;
  search.parent = sum->root;
  while (search.max_frames > 0)
    {
      uint32_t n_nodes;

      search.hash = sum->hash;
      search.n_frames = 0;
      walk_each (caller, search_frame, &search);
      if (search.n_frames == 0)
        break;
      n_nodes = search.n_frames < MAX_NODES_IN_RECORD ? search.n_frames : MAX_NODES_IN_RECORD;
      search.parent = put_nodes (&search, n_nodes, writer);
      if (search.parent == NO_NODE)
        return NODE_TOO_DEEP;
      search.max_frames = search.n_frames - n_nodes;
    }
  return search.parent;
}

uint32_t
stacks_intern (const Caller *caller, uint32_t writer)
{
  const StackSum sum = walk_sum (caller);

  /* With another seed the old entries never match, so a fork or an unload need not clear them. */
  const uint64_t seed =
      mix (((uint64_t) writer << 32 | __atomic_load_n (&n_unloads, __ATOMIC_RELAXED) << 2 | sum.root) *
           STACK_HASH_BASE);
  const uint32_t node = look_up (mix (sum.hash + seed));

  return LIKELY (node != NO_NODE) ? node : add_stack (caller, &sum, seed, writer);
}
