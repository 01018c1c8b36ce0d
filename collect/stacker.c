#include "collect/stacker.h"

#include "base/input-limits.h"
#include "base/memory.h"
#include "collect/given-frames.h"

enum
{
  N_CACHED_FRAMES = 1 << 15,
  N_CACHED_PATHS = 1 << 17,
  PATH_STRIDE = 4, /* a path is cached at these depths, and at its last two */
  N_PREFETCHED_PATHS = 6,
  BATCH_SAMPLES = 32,
  BATCH_STEPS = 1 << 14,
  BATCH_FRAMES = 64,
};

/* An address, and what it means: the layout id of its process (0 for the kernel), times two, plus one
 * for a return address. */
typedef struct
{
  uint64_t address;
  uint64_t context;
} Call;

typedef struct
{
  Call call;
  uint32_t id;
} KnownCall;

/* A stack, known by a 64-bit hash of its base and its calls. */
typedef struct __attribute__ ((packed, aligned (4)))
{
  uint64_t hash;
  StackId stack;
} KnownPath;

/* A thread's attachment. */
typedef struct
{
  ThreadId thread;
  StackId process_stack;
} ThreadRow;

/* An address in a path, with the hash of the path down to it. */
typedef struct
{
  uint64_t address;
  uint64_t hash;
  FrameId frame; /* set only beyond the known part of the path */
} Step;

/* A stack on its way into the stash. */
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

/* A step whose frame the cache lacks. */
typedef struct
{
  Step *step;
  Call call;
} Stranger;

/* How far the scouting of a path has come. */
typedef struct
{
  const Step *next;
  const Step *end;
  StackId stack;
} Scout;

struct Stacker
{
  Recording *recording;
  Catalog *catalog;
  StackStash *stash;
  BinaryStore *binaries;
  Unwinder *unwinder;
  Namer *namer;
  IdMap modules; /* by the address of their binary */
  GivenFrames *given;
  uint32_t n_owners;
  FrameId cut_frames[N_STACK_ENDS];  /* plus one */
  KnownCall frames[N_CACHED_FRAMES]; /* ids plus one */
  KnownPath *paths;

  Step *steps;
  uint32_t n_steps;
  uint32_t max_steps;

  uint32_t n_strangers;
  Stranger strangers[BATCH_FRAMES];
  Frame stranger_frames[BATCH_FRAMES];

  KindId batch_kind;
  uint32_t n_batched;
  Path batch_paths[BATCH_SAMPLES];
  Sample batch[BATCH_SAMPLES];
};

Stacker *
stacker_new (Recording *recording, BinaryStore *binaries, Unwinder *unwinder, Namer *namer)
{
  Stacker *self = g_new0 (Stacker, 1);

  self->recording = recording;
  self->catalog = recording_get_catalog (recording);
  self->stash = recording_get_stash (recording);
  self->binaries = binaries;
  self->unwinder = unwinder;
  self->namer = namer;
  self->given = given_frames_new (self->catalog, binaries, namer);
  self->paths = memory_new_table (N_CACHED_PATHS, sizeof *self->paths);
  return self;
}

void
stacker_free (Stacker *self)
{
  if (self == NULL)
    return;
  id_map_clear (&self->modules);
  given_frames_free (self->given);
  g_free (self->paths);
  g_free (self->steps);
  g_free (self);
}

ProcessId
stacker_find_process (const Process *process)
{
  return process->attachment != NULL ? *(const ProcessId *) process->attachment : ID_NONE;
}

static void
write_process (Stacker *self, const Process *process)
{
  g_autofree char *stand_in =
      process->name == NULL && process->pid != PID_UNKNOWN ? g_strdup_printf ("pid %d", process->pid) : NULL;
  const RecordedProcess row = {
    .host = recording_find_fact (self->recording, FACT_HOSTNAME),
    .pid = process->pid,
    .parent_pid = process->parent_pid,
    .start_ns = process->start_ns,
    .end_ns = process->end_ns,
    .name = process->name != NULL ? process->name : stand_in,
    .command_line = process->command_line,
  };

  recording_update_process (self->recording, stacker_find_process (process), &row);
}

void
stacker_update_rows (Stacker *self, const Thread *thread)
{
  const ThreadRow *thread_row = thread->attachment;
  const ProcessId process = stacker_find_process (thread->process);

  /* The process may be about to go. */
  stacker_flush (self);
  if (process != ID_NONE)
    write_process (self, thread->process);
  if (thread_row != NULL)
    recording_update_thread (
        self->recording, thread_row->thread,
        &(RecordedThread){ process, thread->tid, thread->start_ns, thread->end_ns, thread->name });
}

static ThreadRow *
get_thread_row (Stacker *self, Thread *thread)
{
  ThreadRow *thread_row = thread->attachment;

  if (G_UNLIKELY (thread_row == NULL))
    {
      const ProcessId next = recording_get_n_processes (self->recording);

      if (thread->process->attachment == NULL)
        thread->process->attachment = g_memdup2 (&next, sizeof next);
      thread->attachment = thread_row = g_new0 (ThreadRow, 1);
      thread_row->thread = recording_get_n_threads (self->recording);
      stacker_update_rows (self, thread);
      thread_row->process_stack = stack_stash_intern (
          self->stash, STACK_ROOT,
          recording_get_process_frame (self->recording, stacker_find_process (thread->process)));
    }
  return thread_row;
}

static ModuleId
module_of_binary (Stacker *self, Binary *binary)
{
  ModuleId id = id_map_lookup (&self->modules, (uintptr_t) binary);

  if (id == ID_NONE)
    {
      Module module = {
        .type = binary_get_type (binary),
        .path = binary_get_path (binary),
        .build_id = *binary_get_build_id (binary),
      };

      /* Two builds with no id may have had one path, one after the other. */
      if (module.type == BINARY_ANONYMOUS || (module.type == BINARY_FILE && module.build_id.size == 0))
        module.owner = ++self->n_owners;
      id = catalog_intern_module (self->catalog, &module);
      namer_bind (self->namer, id, binary);
      id_map_insert (&self->modules, (uintptr_t) binary, id);
    }
  return id;
}

static inline KnownCall *
known_call_of (Stacker *self, Call call)
{
  return &self->frames[hash_u64 (call.address + (call.context << 48)) % N_CACHED_FRAMES];
}

static Frame
locate_call (Stacker *self, Process *process, Call call)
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
intern_strangers (Stacker *self)
{
  FrameId ids[BATCH_FRAMES];

  if (self->n_strangers == 0)
    return;
  catalog_intern_frames (self->catalog, self->stranger_frames, self->n_strangers, ids);
  for (uint32_t i = 0; i < self->n_strangers; i++)
    {
      const Stranger *stranger = &self->strangers[i];

      stranger->step->frame = ids[i];
      *known_call_of (self, stranger->call) = (KnownCall){ stranger->call, ids[i] + 1 };
    }
  self->n_strangers = 0;
  namer_wake (self->namer);
}

static inline Call
call_at (const Stacker *self, const Path *path, uint32_t index)
{
  const uint64_t marked = self->steps[path->first + index].address;

  if (index >= path->n_user_steps)
    return (Call){ marked, index + 1 < path->n_steps };

  /* Bit 62 says what the marked bit was: the vsyscall page lies in the upper half. */
  return (Call){ (marked & ~path->exact_bit) | (marked << 1 & path->exact_bit),
                 path->layout_id << 1 | (index + 1 < path->n_user_steps && !(marked & path->exact_bit)) };
}

/* Sets a step's frame, with intern_strangers() at the latest. */
static inline void
find_frame (Stacker *self, const Path *path, uint32_t index)
{
  const Call call = call_at (self, path, index);
  const KnownCall *cached = known_call_of (self, call);
  Step *step = &self->steps[path->first + index];

  step->frame = cached->id - 1;
  if (G_LIKELY (cached->call.address == call.address && cached->call.context == call.context &&
                cached->id != 0))
    return;
  self->stranger_frames[self->n_strangers] = locate_call (self, path->process, call);
  self->strangers[self->n_strangers++] = (Stranger){ step, call };
  if (self->n_strangers == BATCH_FRAMES)
    intern_strangers (self);
}

/* Each step down the stash waits for the one before, mostly on a cache miss. The hashes of a path need no
 * memory, so they find its longest known part at once. The rest takes several stages, each of which asks for
 * the memory of the next: in a batch, that has arrived when its turn comes. */

static inline KnownPath *
known_path_of (const Stacker *self, const Step *step)
{
  return &self->paths[step->hash % N_CACHED_PATHS];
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

/* For one half of a stack, innermost first. Returns the hash after its last step. */
static inline uint64_t
write_steps (Step *steps, uint64_t hash, const uint64_t *addresses, uint32_t n_addresses)
{
  for (uint32_t i = n_addresses; i-- > 0; steps++)
    {
      steps->address = addresses[i];
      steps->hash = hash = hash_u64 (hash + addresses[i]);
    }

  /* The innermost is no return address. */
  if (n_addresses > 0)
    steps[-1].hash = ++hash;
  return hash;
}

static void
write_path (Stacker *self, const Path *path, const uint64_t *user, const uint64_t *kernel)
{
  self->n_steps += path->n_steps;
  if (G_UNLIKELY (self->n_steps >= self->max_steps))
    {
      self->max_steps = 2 * self->n_steps + 1;
      self->steps = g_renew (Step, self->steps, self->max_steps);
    }

  Step *steps = self->steps + path->first;
  uint64_t hash = hash_u64 (hash_u64 (path->layout_id + path->exact_bit) + path->stack);

  hash = write_steps (steps, hash, user, path->n_user_steps);
  write_steps (steps + path->n_user_steps, ~hash, kernel, path->n_steps - path->n_user_steps);
  for (uint32_t depth = path->n_steps, i = 0; depth > 0 && i < N_PREFETCHED_PATHS; i++)
    {
      __builtin_prefetch (known_path_of (self, &steps[depth - 1]));
      depth = get_cached_depth_above (path, depth);
    }
}

static void
skip_known_steps (Stacker *self, Path *path)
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
  for (uint32_t i = path->n_taken; i < path->n_steps; i++)
    __builtin_prefetch (known_call_of (self, call_at (self, path, i)));
}

/* Goes down all paths side by side, for as far as they are in the stash, only to bring that into the cache.
 */
static void
scout (const Stacker *self, const Path *paths, uint32_t n_paths)
{
  Scout scouts[BATCH_SAMPLES];
  uint32_t n_scouts = 0;

  for (const Path *path = paths; path < paths + n_paths; path++)
    if (path->n_taken < path->n_steps)
      scouts[n_scouts++] = (Scout){ &self->steps[path->first + path->n_taken],
                                    &self->steps[path->first + path->n_steps], path->stack };
  while (n_scouts > 1)
    {
      uint32_t n_going_on = 0;

      for (uint32_t i = 0; i < n_scouts; i++)
        stack_stash_prefetch (self->stash, scouts[i].stack, scouts[i].next->frame);
      for (uint32_t i = 0; i < n_scouts; i++)
        {
          const StackId stack = stack_stash_guess (self->stash, scouts[i].stack, scouts[i].next->frame);

          if (stack != ID_NONE && scouts[i].next + 1 < scouts[i].end)
            scouts[n_going_on++] = (Scout){ scouts[i].next + 1, scouts[i].end, stack };
          else if (stack != ID_NONE)
            __builtin_prefetch (block_array_at (stack_stash_get_nodes (self->stash), StackNode, stack));
        }
      n_scouts = n_going_on;
    }
}

static StackId
finish_path (Stacker *self, const Path *path)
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

static void
finish_paths (Stacker *self, Path *paths, uint32_t n_paths, Sample *samples)
{
  for (uint32_t i = 0; i < n_paths; i++)
    skip_known_steps (self, &paths[i]);
  for (uint32_t i = 0; i < n_paths; i++)
    for (uint32_t step = paths[i].n_taken; step < paths[i].n_steps; step++)
      find_frame (self, &paths[i], step);
  intern_strangers (self);
  scout (self, paths, n_paths);
  for (uint32_t i = 0; i < n_paths; i++)
    samples[i].stack = finish_path (self, &paths[i]);
  self->n_steps = 0;
}

static StackId
intern_base (Stacker *self, const ThreadRow *thread_row, StackEnd end)
{
  if (end == STACK_WHOLE)
    return thread_row->process_stack;
  if (self->cut_frames[end] == 0)
    self->cut_frames[end] = catalog_intern_frame (self->catalog, &(Frame){ FRAME_CUT, ID_NONE, end }) + 1;
  return stack_stash_intern (self->stash, thread_row->process_stack, self->cut_frames[end] - 1);
}

static StackId
intern_frames (Stacker *self, const ThreadRow *thread_row, const EventStack *stack)
{
  StackId id =
      intern_base (self, thread_row, stack->n_frames > LIMIT_STACK_FRAMES ? STACK_CUT_DEPTH : stack->end);

  for (uint32_t i = MIN (stack->n_frames, LIMIT_STACK_FRAMES); i-- > 0;)
    id = stack_stash_intern (self->stash, id, given_frames_intern (self->given, &stack->frames[i]));
  return id;
}

static void
begin_addresses (Stacker *self, Thread *thread, const EventStack *stack, Path *path)
{
  const uint32_t n_kernel = MIN (stack->n_kernel, stack->n_addresses);
  UnwoundStack user = { stack->addresses + n_kernel, stack->n_addresses - n_kernel, stack->end };

  if (stack->user_state != NULL)
    user = unwinder_unwind (self->unwinder, thread->process, stack);
  *path = (Path){
    .process = thread->process,
    .layout_id = process_get_layout_id (thread->process),
    .exact_bit = stack->user_state != NULL ? UNWIND_EXACT : 0,
    .first = self->n_steps,
    .n_user_steps = user.n_addresses,
    .n_steps = user.n_addresses + n_kernel,
    .stack = intern_base (self, thread->attachment, user.end),
  };
  write_path (self, path, user.addresses, stack->addresses);
}

void
stacker_intern (Stacker *self, Thread *thread, const EventStack *stack, Sample *sample)
{
  Path path;

  stacker_flush (self);
  sample->thread = get_thread_row (self, thread)->thread;
  if (stack->n_addresses == 0 && stack->user_state == NULL)
    {
      sample->stack = intern_frames (self, thread->attachment, stack);
      return;
    }
  begin_addresses (self, thread, stack, &path);
  finish_paths (self, &path, 1, sample);
}

void
stacker_add_later (Stacker *self, Thread *thread, const EventStack *stack, KindId kind, const Sample *sample)
{
  const ThreadId row = get_thread_row (self, thread)->thread;

  if (kind != self->batch_kind || self->n_batched == BATCH_SAMPLES || self->n_steps > BATCH_STEPS)
    stacker_flush (self);
  begin_addresses (self, thread, stack, &self->batch_paths[self->n_batched]);
  self->batch_kind = kind;
  self->batch[self->n_batched] = *sample;
  self->batch[self->n_batched++].thread = row;
}

void
stacker_flush (Stacker *self)
{
  if (self->n_batched == 0)
    return;
  finish_paths (self, self->batch_paths, self->n_batched, self->batch);
  recording_add_samples (self->recording, self->batch_kind, self->batch, self->n_batched, NULL);
  self->n_batched = 0;
}
