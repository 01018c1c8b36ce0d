#include "lib/symbols/program-watch.h"

#include "lib/os/thread.h"

/* The maximum age of the maps from /proc: if the sampled address is unmapped; if a caller's is (it may be
 * garbage from code with no frame pointer); and in any case (a library may have been replaced). */
#define MAPS_AGE_FOR_LEAF_NS (NS_PER_SECOND / 1000)
#define MAPS_AGE_FOR_CALLER_NS (NS_PER_SECOND / 10)
#define MAPS_AGE_NS NS_PER_SECOND

bool
program_watch_maps_may_be_stale (const ProgramWatch *self, const AddressSpace *space, const EventStack *stack)
{
  const int64_t age_ns = clock_now_ns () - self->maps_read_ns;
  const uint32_t end = age_ns > MAPS_AGE_FOR_CALLER_NS ? stack->n_addresses : stack->n_kernel + 1;

  for (uint32_t i = stack->n_kernel; age_ns > MAPS_AGE_FOR_LEAF_NS && i < end; i++)
    if (address_space_find (space, stack->addresses[i]) == NULL)
      return true;
  return age_ns > MAPS_AGE_NS;
}

/* Non-PIE programs all load at the same address, so addresses do not reveal an exec; compare the program's
 * inode. The first check returns true, since an exec may have happened after the maps were read. */
bool
program_watch_may_have_run_exec (ProgramWatch *self, const ProcDir *proc, int32_t pid)
{
  const int64_t now_ns = clock_now_ns ();
  const uint64_t known_inode = self->program_inode;

  if (now_ns - self->program_seen_ns <= MAPS_AGE_FOR_LEAF_NS)
    return false;
  self->program_seen_ns = now_ns;
  self->program_inode = proc_dir_read_program_inode (proc, pid);
  return self->program_inode != known_inode;
}

/* Without an exec, the program and the loader stay where they are. So assume an exec if all files have moved,
 * or if both the process name and the first mapped file have changed. */
bool
program_was_replaced (
    ProcDir *proc, int32_t pid, const char *name, const AddressSpace *space, const GArray *maps)
{
  g_auto (TaskStatus) status = { 0 };
  bool keeps_first = false;
  bool keeps_any = false;

  for (guint i = 0; i < maps->len; i++)
    {
      const EventMap *map = &g_array_index (maps, EventMap, i);
      const EventMap *old = address_space_find (space, map->start);
      const bool is_kept = old != NULL && map->inode != 0 && old->inode == map->inode;

      keeps_first |= is_kept && i == 0;
      keeps_any |= is_kept;
    }
  if (maps->len == 0 || keeps_first)
    return false;
  return !keeps_any || (proc_dir_read_status (proc, pid, pid, &status) && g_strcmp0 (status.name, name) != 0);
}

bool
program_holds_address (const GArray *maps, uint64_t address)
{
  for (guint i = 0; i < maps->len; i++)
    if (address >= g_array_index (maps, EventMap, i).start && address < g_array_index (maps, EventMap, i).end)
      return true;
  return false;
}
