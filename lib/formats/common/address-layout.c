#include "lib/formats/common/address-layout.h"

#include "lib/util/sort.h"

#define FIRST_ADDRESS (UINT64_C (1) << 28)
#define END_OF_USER_SPACE (UINT64_C (1) << 47)
#define MAP_ALIGNMENT (UINT64_C (1) << 16)
#define NAME_SPACING UINT64_C (16)

/* Base addresses for named frames, in the upper half, where no architecture has code. */
#define KERNEL_NAMES UINT64_C (0xfff0000000000000)
#define JIT_NAMES UINT64_C (0xe000000000000000)

/* The range of file offsets that stacks use in one file. */
typedef struct
{
  uint64_t lowest;
  uint64_t highest;
  bool is_used;
  uint32_t file; /* its index in `files` */
} Extent;

struct Layout
{
  const Recording *recording;
  const Catalog *catalog;
  uint64_t *addresses;   /* by FrameId */
  GArray *files;         /* of EventMap */
  GPtrArray *maps;       /* by ProcessId, a GArray of EventMap */
  GArray *stack_scratch; /* of uint64_t */
};

/* The results of a walk over all stacks, and the state of address allocation. */
typedef struct
{
  Extent *extents;   /* by ModuleId */
  bool *is_used;     /* by FrameId */
  GArray *uses;      /* id_pair() of a process and a file module, each once */
  GArray *anonymous; /* the addresses that must stay outside every mapping, sorted */
  guint n_passed;    /* how many of `anonymous` lie below `next_address` */
  uint64_t next_address;
  uint32_t n_name_frames;
  bool has_addresses;
  bool needs_names; /* a named frame would be meaningless as an address */
} Survey;

static void
survey_clear (Survey *self)
{
  g_free (self->extents);
  g_free (self->is_used);
  g_array_unref (self->uses);
  g_array_unref (self->anonymous);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Survey, survey_clear)

static bool
lies_in (const Catalog *catalog, const Frame *frame, BinaryType type)
{
  return frame->module != ID_NONE && catalog_get_module (catalog, frame->module)->type == type;
}

BinaryType
layout_classify_frame (const Catalog *catalog, FrameId id)
{
  const Frame *frame = catalog_get_frame (catalog, id);

  if (frame->module != ID_NONE)
    return catalog_get_module (catalog, frame->module)->type;
  if (frame->type != FRAME_NAME || catalog_get_naming (catalog, id)->n_locations == 0)
    return BINARY_FILE;

  const FunctionFlags flags = catalog_get_outer_function (catalog, id)->flags;

  return flags & FUNCTION_KERNEL ? BINARY_KERNEL : flags & FUNCTION_JIT ? BINARY_ANONYMOUS : BINARY_FILE;
}

static void
survey_frame (Survey *self, const Catalog *catalog, FrameId id)
{
  const Frame *frame = catalog_get_frame (catalog, id);

  self->n_name_frames += frame->type == FRAME_NAME;
  self->has_addresses |= frame->type == FRAME_CODE || frame->type == FRAME_RETURN;
  self->needs_names |=
      frame->type == FRAME_NAME && (layout_classify_frame (catalog, id) == BINARY_FILE ||
                                    catalog_get_outer_function (catalog, id)->module == ID_NONE);
  if (lies_in (catalog, frame, BINARY_ANONYMOUS))
    g_array_append_val (self->anonymous, frame->value);
  else if (lies_in (catalog, frame, BINARY_FILE))
    {
      Extent *extent = &self->extents[frame->module];

      extent->lowest = extent->is_used ? MIN (extent->lowest, frame->value) : frame->value;
      extent->highest = MAX (extent->highest, frame->value);
      extent->is_used = true;
    }
}

static Survey
survey_recording (const Recording *recording)
{
  const Catalog *catalog = recording_get_catalog (recording);
  const StackStash *stash = recording_get_stash (recording);
  const uint32_t n_stacks = stack_stash_get_n_nodes (stash);
  g_autofree ProcessId *processes = g_new (ProcessId, n_stacks);
  g_auto (IdMap) seen_uses = { 0 };
  Survey survey = {
    .extents = g_new0 (Extent, catalog_get_n_modules (catalog)),
    .is_used = g_new0 (bool, catalog_get_n_frames (catalog)),
    .uses = g_array_new (FALSE, FALSE, sizeof (uint64_t)),
    .anonymous = g_array_new (FALSE, FALSE, sizeof (uint64_t)),
    .next_address = FIRST_ADDRESS,
  };

  processes[STACK_ROOT] = ID_NONE;
  for (StackId stack = STACK_ROOT + 1; stack < n_stacks; stack++)
    {
      const StackNode node = stack_stash_get_node (stash, stack);
      const Frame *frame = catalog_get_frame (catalog, node.frame);

      processes[stack] = frame->type == FRAME_PROCESS ? (ProcessId) frame->value : processes[node.parent];
      if (!survey.is_used[node.frame])
        survey_frame (&survey, catalog, node.frame);
      survey.is_used[node.frame] = true;

      const uint64_t use = id_pair (processes[stack], frame->module);

      if (processes[stack] != ID_NONE && lies_in (catalog, frame, BINARY_FILE) &&
          id_map_lookup (&seen_uses, use) == ID_NONE)
        {
          id_map_insert (&seen_uses, use, 0);
          g_array_append_val (survey.uses, use);
        }
    }
  sort_by_leading_u64 (survey.uses);
  sort_by_leading_u64 (survey.anonymous);
  return survey;
}

static uint64_t
next_boundary (uint64_t address)
{
  return (address | (MAP_ALIGNMENT - 1)) + 1;
}

/* Finds room for the offsets 0 to `last`, with a gap after it. 0 if there is none. */
static uint64_t
survey_reserve (Survey *self, uint64_t last)
{
  uint64_t start = self->next_address;

  if (last >= END_OF_USER_SPACE)
    return 0;

  const uint64_t size = next_boundary (last) + MAP_ALIGNMENT;

  for (; self->n_passed < self->anonymous->len && start < END_OF_USER_SPACE; self->n_passed++)
    {
      const uint64_t address = g_array_index (self->anonymous, uint64_t, self->n_passed);

      if (address >= start + size)
        break;
      start = MAX (start, next_boundary (address));
    }
  self->next_address = start + size;
  return self->next_address <= END_OF_USER_SPACE ? start : 0;
}

static bool
place_files (Layout *self, Survey *survey)
{
  for (ModuleId id = 0; id < catalog_get_n_modules (self->catalog); id++)
    {
      const Module *module = catalog_get_module (self->catalog, id);
      Extent *extent = &survey->extents[id];
      EventMap map = { .path = module->path, .build_id = module->build_id };

      if (!extent->is_used)
        continue;

      /* Include the byte below the lowest offset: a return address is symbolized at address - 1. */
      if (extent->highest > UINT32_MAX && extent->lowest > 0)
        map.offset = (extent->lowest - 1) & ~(MAP_ALIGNMENT - 1);
      map.start = survey_reserve (survey, extent->highest - map.offset);
      if (map.start == 0)
        return false;
      map.end = map.start + next_boundary (extent->highest - map.offset);
      extent->file = self->files->len;
      g_array_append_val (self->files, map);
    }
  return true;
}

static bool
place_frames (Layout *self, Survey *survey)
{
  uint64_t name_address = survey_reserve (survey, (survey->n_name_frames + UINT64_C (1)) * NAME_SPACING);

  if (name_address == 0)
    return false;
  for (FrameId id = 0; id < catalog_get_n_frames (self->catalog); id++)
    {
      const Frame *frame = catalog_get_frame (self->catalog, id);

      if (!survey->is_used[id] || frame->type == FRAME_PROCESS || frame->type == FRAME_CUT)
        continue;
      if (frame->type == FRAME_NAME)
        {
          const BinaryType type = layout_classify_frame (self->catalog, id);

          name_address += NAME_SPACING;
          self->addresses[id] = name_address | (type == BINARY_KERNEL      ? KERNEL_NAMES
                                                : type == BINARY_ANONYMOUS ? JIT_NAMES
                                                                           : 0);
        }
      else if (lies_in (self->catalog, frame, BINARY_FILE))
        {
          const EventMap *map = &g_array_index (self->files, EventMap, survey->extents[frame->module].file);

          self->addresses[id] = map->start + (frame->value - map->offset);
        }
      else
        self->addresses[id] = frame->value;
    }
  return true;
}

static void
list_maps (Layout *self, const Survey *survey)
{
  for (ProcessId id = 0; id < recording_get_n_processes (self->recording); id++)
    g_ptr_array_add (self->maps, g_array_new (FALSE, FALSE, sizeof (EventMap)));
  for (guint i = 0; i < survey->uses->len; i++)
    {
      const uint64_t use = g_array_index (survey->uses, uint64_t, i);

      g_array_append_vals (self->maps->pdata[use >> 32],
                           &g_array_index (self->files, EventMap, survey->extents[(ModuleId) use].file), 1);
    }
}

Layout *
layout_new (const Recording *recording, const char *format_title, GError **error)
{
  g_auto (Survey) survey = survey_recording (recording);
  g_autoptr (Layout) self = g_new0 (Layout, 1);

  self->recording = recording;
  self->catalog = recording_get_catalog (recording);
  self->addresses = g_new0 (uint64_t, catalog_get_n_frames (self->catalog));
  self->files = g_array_new (FALSE, FALSE, sizeof (EventMap));
  self->maps = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  self->stack_scratch = g_array_new (FALSE, FALSE, sizeof (uint64_t));

  if (survey.needs_names && !survey.has_addresses)
    {
      fail (error, STASHPROF_ERROR_UNSUPPORTED,
            "%s holds addresses, and this profile has only names.\n"
            "Choose a format that keeps names, such as pprof, speedscope or syscap.",
            format_title);
      return NULL;
    }
  if (!place_files (self, &survey) || !place_frames (self, &survey))
    {
      fail (error, STASHPROF_ERROR_UNSUPPORTED,
            "%s holds addresses, and the modules of this profile do not fit in one address space",
            format_title);
      return NULL;
    }
  list_maps (self, &survey);
  return g_steal_pointer (&self);
}

void
layout_free (Layout *self)
{
  if (self == NULL)
    return;
  g_free (self->addresses);
  g_array_unref (self->files);
  g_ptr_array_unref (self->maps);
  g_array_unref (self->stack_scratch);
  g_free (self);
}

const EventMap *
layout_get_maps (const Layout *self, ProcessId process, size_t *n_maps)
{
  const GArray *maps = self->maps->pdata[process];

  *n_maps = maps->len;
  return (const EventMap *) maps->data;
}

const EventMap *
layout_get_files (const Layout *self, size_t *n_files)
{
  *n_files = self->files->len;
  return (const EventMap *) self->files->data;
}

uint64_t
layout_get_address (const Layout *self, FrameId frame)
{
  return self->addresses[frame];
}

EventStack
layout_get_stack (Layout *self, StackId stack)
{
  const StackStash *stash = recording_get_stash (self->recording);
  EventStack result = { 0 };

  g_array_set_size (self->stack_scratch, 0);
  while (stack != STACK_ROOT)
    {
      const StackNode node = stack_stash_get_node (stash, stack);
      const Frame *frame = catalog_get_frame (self->catalog, node.frame);

      if (frame->type == FRAME_CUT)
        result.end = (StackEnd) frame->value;
      else if (frame->type != FRAME_PROCESS)
        {
          if (result.n_kernel == self->stack_scratch->len &&
              layout_classify_frame (self->catalog, node.frame) == BINARY_KERNEL)
            result.n_kernel++;
          g_array_append_val (self->stack_scratch, self->addresses[node.frame]);
        }
      stack = node.parent;
    }
  result.addresses = (const uint64_t *) self->stack_scratch->data;
  result.n_addresses = self->stack_scratch->len;
  return result;
}
