#include "lib/ingest/path-batch.h"

#include "lib/ingest/given-frames.h"
#include "lib/util/memory.h"

/* Makes a named frame hash differently from an address that equals its id. */
#define NAMED_FRAME_SALT UINT64_C (0xc2b2ae3d27d4eb4f)

enum
{
  /* The caches start small, and grow with the number of misses. */
  LEAST_CACHED_FRAMES = 1 << 6,
  MOST_CACHED_FRAMES = 1 << 15,
  FRAMES_PER_CPU = 512, /* on a large machine, they grow until they have this many */
  CACHE_GROWTH = 8,
  PATHS_PER_FRAME = 4,

  PATH_STRIDE = 4, /* a path is cached at these depths, and at its last two */
  N_PREFETCHED_PATHS = 6,
  BATCH_STEPS = 1 << 14,
  BATCH_FRAMES = 64,
};

/* An address and its context. The context is the layout id of the process (0 for the kernel) times two, plus
 * one for a return address. */
typedef struct
{
  uint64_t address;
  uint64_t context;
} Call;

/* An entry of the frame cache; four fit in a CPU cache line. A call whose context exceeds 32 bits is not
 * cached. */
typedef struct
{
  uint64_t address;
  uint32_t context;
  uint32_t id;
} KnownCall;

/* An entry of the path cache: a stack, keyed by a 64-bit hash of its base and its calls. */
typedef struct __attribute__ ((packed, aligned (4)))
{
  uint64_t hash;
  StackId stack;
} KnownPath;

/* One frame of a path, with the hash of the path down to it. */
typedef struct
{
  uint64_t address; /* 0 for a named frame */
  uint64_t hash;
  FrameId frame; /* for an address, ID_NONE until it is looked up */
} Step;

/* A stack that is being interned. */
typedef struct
{
  Process *process;
  uint64_t layout_id;
  uint64_t exact_bit; /* marks the user addresses that are not return addresses */
  uint32_t first;     /* in `steps`, outermost first */
  uint32_t n_user_steps;
  uint32_t n_steps;
  uint32_t n_taken; /* the steps that lead to `stack` */
  StackId stack;
} Path;

/* A step that missed the frame cache. */
typedef struct
{
  Step *step;
  Call call;
} Miss;

/* The position of prefetch_stash() in one path. */
typedef struct
{
  const Step *next;
  const Step *end;
  StackId stack;
} Walk;

struct PathBatch
{
  Catalog *catalog;
  StackStash *stash;
  BinaryStore *binaries;
  Namer *namer;
  GivenFrames *given;
  IdMap modules; /* by the address of their binary */
  uint32_t n_owners;
  KnownCall *known_calls; /* a cache of frame ids, each plus one so that 0 is an empty slot */
  KnownPath *known_paths;
  uint32_t n_known_calls; /* a power of two */
  uint32_t enough_known_calls;
  uint64_t n_missed_steps;

  uint32_t n_paths;
  Path paths[PATH_BATCH_LENGTH];
  Step *steps;
  uint32_t n_steps;
  uint32_t max_steps;

  uint32_t n_misses;
  Miss misses[BATCH_FRAMES];
  Frame missed_frames[BATCH_FRAMES];
};

/* Both caches share one allocation, which with MOST_CACHED_FRAMES is one huge page. */
static void
empty_caches (PathBatch *self, uint32_t n_known_calls)
{
  g_free (self->known_calls);
  self->n_known_calls = n_known_calls;
  self->known_calls =
      memory_new_table (n_known_calls, sizeof (KnownCall) + PATHS_PER_FRAME * sizeof (KnownPath));
  self->known_paths = (KnownPath *) (self->known_calls + n_known_calls);
}

PathBatch *
path_batch_new (Recording *recording, BinaryStore *binaries, Namer *namer, uint32_t n_cpus)
{
  PathBatch *self = g_new0 (PathBatch, 1);

  self->catalog = recording_get_catalog (recording);
  self->stash = recording_get_stash (recording);
  self->binaries = binaries;
  self->namer = namer;
  self->enough_known_calls = MAX (MOST_CACHED_FRAMES, n_cpus * FRAMES_PER_CPU);
  self->given = given_frames_new (self->catalog, binaries, namer);
  empty_caches (self, LEAST_CACHED_FRAMES);
  return self;
}

void
path_batch_free (PathBatch *self)
{
  if (self == NULL)
    return;
  given_frames_free (self->given);
  id_map_clear (&self->modules);
  g_free (self->known_calls);
  g_free (self->steps);
  g_free (self);
}

void
path_batch_trim (PathBatch *self)
{
  empty_caches (self, LEAST_CACHED_FRAMES);
  self->n_missed_steps = 0;
}

bool
path_batch_is_full (const PathBatch *self)
{
  return self->n_paths == PATH_BATCH_LENGTH || self->n_steps > BATCH_STEPS;
}

bool
path_batch_has_process (const PathBatch *self, const Process *process)
{
  for (uint32_t i = 0; i < self->n_paths; i++)
    if (self->paths[i].process == process)
      return true;
  return false;
}

static ModuleId
module_of_binary (PathBatch *self, Binary *binary)
{
  ModuleId id = id_map_lookup (&self->modules, (uintptr_t) binary);

  if (id == ID_NONE)
    {
      Module module = {
        .type = binary_get_type (binary),
        .path = binary_get_path (binary),
        .build_id = *binary_get_build_id (binary),
      };

      /* Two different binaries without a build id may have had the same path at different times. */
      if (module.type == BINARY_ANONYMOUS || (module.type == BINARY_FILE && module.build_id.size == 0))
        module.owner = binary_get_token (binary) != 0 ? binary_get_token (binary) : ++self->n_owners;
      id = catalog_intern_module (self->catalog, &module);
      namer_bind (self->namer, id, binary);
      id_map_insert (&self->modules, (uintptr_t) binary, id);
    }
  return id;
}

static inline KnownCall *
known_call_of (PathBatch *self, Call call)
{
  return &self->known_calls[hash_u64 (call.address + (call.context << 48)) & (self->n_known_calls - 1)];
}

static Frame
locate_call (PathBatch *self, Process *process, Call call)
{
  const bool is_return = call.context & 1;
  CodePlace place = { .offset = call.address - is_return };

  if (call.context >> 1 == 0)
    place.binary = binary_store_get_kernel (self->binaries);
  else
    process_locate (process, call.address - is_return, &place);
  return (Frame){ is_return ? FRAME_RETURN : FRAME_CODE, module_of_binary (self, place.binary),
                  place.offset + is_return };
}

static void
intern_misses (PathBatch *self)
{
  FrameId ids[BATCH_FRAMES];

  if (self->n_misses == 0)
    return;
  catalog_intern_frames (self->catalog, self->missed_frames, self->n_misses, ids);
  for (uint32_t i = 0; i < self->n_misses; i++)
    {
      const Miss *miss = &self->misses[i];

      miss->step->frame = ids[i];
      if (miss->call.context <= UINT32_MAX)
        *known_call_of (self, miss->call) =
            (KnownCall){ miss->call.address, (uint32_t) miss->call.context, ids[i] + 1 };
    }
  self->n_misses = 0;
  namer_wake (self->namer);
}

static inline Call
call_at (const PathBatch *self, const Path *path, uint32_t index)
{
  const uint64_t marked = self->steps[path->first + index].address;

  if (index >= path->n_user_steps)
    return (Call){ marked, index + 1 < path->n_steps };

  /* The unwinder uses bit 63 as its `exact_bit` flag. Restore that bit of the address from bit 62, since the
   * vsyscall page lies in the upper half. */
  return (Call){ (marked & ~path->exact_bit) | (marked << 1 & path->exact_bit),
                 path->layout_id << 1 | (index + 1 < path->n_user_steps && !(marked & path->exact_bit)) };
}

/* Sets a step's frame. After a cache miss, that happens in the next intern_misses(). */
static inline void
find_frame (PathBatch *self, const Path *path, uint32_t index)
{
  const Call call = call_at (self, path, index);
  const KnownCall *cached = known_call_of (self, call);
  Step *step = &self->steps[path->first + index];

  if (step->frame != ID_NONE)
    return;
  step->frame = cached->id - 1;
  if (G_LIKELY (cached->address == call.address && cached->context == call.context && cached->id != 0))
    return;
  self->missed_frames[self->n_misses] = locate_call (self, path->process, call);
  self->misses[self->n_misses++] = (Miss){ step, call };
  if (self->n_misses == BATCH_FRAMES)
    intern_misses (self);
}

/* Each lookup in the stash depends on the previous one, and usually misses the CPU cache. A path's hashes can
 * be computed without memory access, so they find its longest cached prefix directly. The rest is done in
 * stages over the whole batch, and each stage prefetches the memory that the next one needs. */

static inline KnownPath *
known_path_of (const PathBatch *self, const Step *step)
{
  return &self->known_paths[step->hash & (self->n_known_calls * PATHS_PER_FRAME - 1)];
}

static inline bool
is_cached_depth (const Path *path, uint32_t depth)
{
  return depth % PATH_STRIDE == 0 || depth + 1 >= path->n_steps;
}

static inline uint32_t
get_cached_depth_above (const Path *path, uint32_t depth)
{
  return depth == path->n_steps ? depth - 1 : (depth - 1) / PATH_STRIDE * PATH_STRIDE;
}

static inline Step
step_to_address (uint64_t *hash, uint64_t address)
{
  *hash = hash_u64 (*hash + address);
  return (Step){ address, *hash, ID_NONE };
}

/* Writes the steps of the kernel or the user half of a stack, outermost first, and returns the last hash.
 * `n_before` is the number of the stack's addresses that come before `addresses`. */
static inline uint64_t
write_half (PathBatch *self, Step *step, uint64_t hash, const EventStack *half, uint32_t n_before)
{
  uint32_t n_left = half->n_addresses;

  for (uint32_t i = half->n_frames; i-- > 0;)
    {
      const FrameId frame = given_frames_intern (self->given, &half->frames[i]);

      for (; n_left > 0 && n_before + n_left > half->frames[i].n_inner; n_left--)
        *step++ = step_to_address (&hash, half->addresses[n_left - 1]);

      hash = hash_u64 (hash + frame) ^ NAMED_FRAME_SALT;
      *step++ = (Step){ .hash = hash, .frame = frame };
    }
  for (uint32_t i = n_left; i-- > 0;)
    *step++ = step_to_address (&hash, half->addresses[i]);

  /* The innermost address is not a return address, so it must not match one. */
  if (n_left > 0)
    step[-1].hash = ++hash;
  return hash;
}

static uint32_t
count_kernel_frames (const Chain *chain)
{
  uint32_t n = 0;

  while (n < chain->n_frames &&
         (chain->frames[n].n_inner < chain->n_kernel ||
          (chain->frames[n].n_inner == chain->n_kernel && chain->frames[n].flags & FUNCTION_KERNEL)))
    n++;
  return n;
}

void
path_batch_add (PathBatch *self, const Chain *chain)
{
  const EventStack kernel = {
    .addresses = chain->kernel,
    .n_addresses = chain->n_kernel,
    .frames = chain->frames,
    .n_frames = count_kernel_frames (chain),
  };
  const EventStack user = {
    .addresses = chain->user,
    .n_addresses = chain->n_user,
    .frames = chain->frames + kernel.n_frames,
    .n_frames = chain->n_frames - kernel.n_frames,
  };
  Path *path = &self->paths[self->n_paths++];

  *path = (Path){
    .process = chain->process,
    .layout_id = address_space_get_layout_id (chain->process->space),
    .exact_bit = chain->exact_bit,
    .first = self->n_steps,
    .n_user_steps = user.n_addresses + user.n_frames,
    .n_steps = chain->n_kernel + chain->n_user + chain->n_frames,
    .stack = chain->base,
  };
  self->n_steps += path->n_steps;
  if (G_UNLIKELY (self->n_steps >= self->max_steps))
    {
      self->max_steps = 2 * self->n_steps + 1;
      self->steps = g_renew (Step, self->steps, self->max_steps);
    }

  Step *steps = self->steps + path->first;
  uint64_t hash = hash_u64 (hash_u64 (path->layout_id + path->exact_bit) + path->stack);

  hash = write_half (self, steps, hash, &user, chain->n_kernel);
  write_half (self, steps + path->n_user_steps, ~hash, &kernel, 0);
  for (uint32_t depth = path->n_steps, i = 0; depth > 0 && i < N_PREFETCHED_PATHS; i++)
    {
      __builtin_prefetch (known_path_of (self, &steps[depth - 1]));
      depth = get_cached_depth_above (path, depth);
    }
}

static void
skip_known_steps (PathBatch *self, Path *path)
{
  for (uint32_t depth = path->n_steps; depth > 0; depth = get_cached_depth_above (path, depth))
    {
      const Step *step = &self->steps[path->first + depth - 1];
      const KnownPath *known = known_path_of (self, step);

      if (known->hash == step->hash && known->stack != STACK_ROOT)
        {
          path->stack = known->stack;
          path->n_taken = depth;
          break;
        }
    }
  self->n_missed_steps += path->n_steps - path->n_taken;
  for (uint32_t i = path->n_taken; i < path->n_steps; i++)
    __builtin_prefetch (known_call_of (self, call_at (self, path, i)));
}

/* Walks all paths through the stash in lockstep, as far as they exist, only to prefetch its memory. */
static void
prefetch_stash (const PathBatch *self)
{
  Walk walks[PATH_BATCH_LENGTH];
  uint32_t n_walks = 0;

  for (const Path *path = self->paths; path < self->paths + self->n_paths; path++)
    if (path->n_taken < path->n_steps)
      walks[n_walks++] = (Walk){ &self->steps[path->first + path->n_taken],
                                 &self->steps[path->first + path->n_steps], path->stack };
  while (n_walks > 1)
    {
      uint32_t n_unfinished = 0;

      for (uint32_t i = 0; i < n_walks; i++)
        stack_stash_prefetch (self->stash, walks[i].stack, walks[i].next->frame);
      for (uint32_t i = 0; i < n_walks; i++)
        {
          const StackId stack = stack_stash_guess (self->stash, walks[i].stack, walks[i].next->frame);

          if (stack != ID_NONE && walks[i].next + 1 < walks[i].end)
            walks[n_unfinished++] = (Walk){ walks[i].next + 1, walks[i].end, stack };
          else if (stack != ID_NONE)
            __builtin_prefetch (block_array_at (stack_stash_get_nodes (self->stash), StackNode, stack));
        }
      n_walks = n_unfinished;
    }
}

static StackId
finish_path (PathBatch *self, const Path *path)
{
  StackId stack = path->stack;

  for (uint32_t i = path->n_taken; i < path->n_steps; i++)
    {
      const Step *step = &self->steps[path->first + i];

      stack = stack_stash_intern (self->stash, stack, step->frame);
      if (is_cached_depth (path, i + 1))
        *known_path_of (self, step) = (KnownPath){ step->hash, stack };
    }
  return stack;
}

void
path_batch_finish (PathBatch *self, Sample *samples)
{
  Path *paths = self->paths;
  const uint32_t n_paths = self->n_paths;

  for (uint32_t i = 0; i < n_paths; i++)
    skip_known_steps (self, &paths[i]);
  for (uint32_t i = 0; i < n_paths; i++)
    for (uint32_t step = paths[i].n_taken; step < paths[i].n_steps; step++)
      find_frame (self, &paths[i], step);
  intern_misses (self);
  prefetch_stash (self);
  for (uint32_t i = 0; i < n_paths; i++)
    samples[i].stack = finish_path (self, &paths[i]);
  self->n_paths = self->n_steps = 0;
  if (self->n_known_calls < self->enough_known_calls && self->n_missed_steps > self->n_known_calls)
    empty_caches (self, self->n_known_calls * CACHE_GROWTH);
}
