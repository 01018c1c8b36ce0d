#include "lib/analysis/waker-stacks.h"

struct WakerStacks
{
  const Selection *selection;
  Catalog *catalog;
  const StackStash *stash;
  IdMap verdicts;  /* by the waiting stack */
  IdMap stand_ins; /* by the address of the name */
};

WakerStacks *
waker_stacks_new (const Recording *recording, const Selection *selection)
{
  WakerStacks *self = g_new0 (WakerStacks, 1);

  self->selection = selection;
  self->catalog = recording_get_catalog (recording);
  self->stash = recording_get_stash (recording);
  return self;
}

void
waker_stacks_free (WakerStacks *self)
{
  if (self == NULL)
    return;
  id_map_clear (&self->verdicts);
  id_map_clear (&self->stand_ins);
  g_free (self);
}

static bool
has_function (const WakerStacks *self, StackId stack, const Transform *transform)
{
  for (; stack != STACK_ROOT; stack = stack_stash_get_node (self->stash, stack).parent)
    {
      const Naming *naming =
          catalog_get_naming (self->catalog, stack_stash_get_node (self->stash, stack).frame);

      for (uint32_t i = 0; i < naming->n_locations; i++)
        if (transform_matches (transform, self->catalog, naming->locations[i].function))
          return true;
    }
  return false;
}

bool
waker_stacks_selects (WakerStacks *self, StackId waiting)
{
  const GArray *transforms = self->selection->transforms;
  uint32_t verdict = id_map_lookup (&self->verdicts, waiting);

  if (verdict != ID_NONE)
    return verdict;
  verdict = true;
  for (guint i = 0; i < transforms->len && verdict; i++)
    if (g_array_index (transforms, Transform, i).type == TRANSFORM_WAKERS_OF)
      verdict = has_function (self, waiting, &g_array_index (transforms, Transform, i));
  id_map_insert (&self->verdicts, waiting, verdict);
  return verdict;
}

FunctionId
waker_stacks_get_stand_in (WakerStacks *self, bool is_preempted, const char *name)
{
  const char *fixed = is_preempted ? "[" WAIT_PREEMPTED "]" : name == NULL ? "[unknown waker]" : NULL;
  const uintptr_t key = (uintptr_t) (fixed != NULL ? fixed : name);

  if (id_map_lookup (&self->stand_ins, key) == ID_NONE)
    {
      g_autofree char *text = fixed != NULL ? g_strdup (fixed) : g_strdup_printf ("[waker: %s]", name);
      const Function marker = { .name = text, .module = ID_NONE, .flags = FUNCTION_MARKER };

      id_map_insert (&self->stand_ins, key, catalog_intern_function (self->catalog, &marker));
    }
  return id_map_lookup (&self->stand_ins, key);
}
