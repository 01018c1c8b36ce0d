#include "lib/capture/perf/untracked.h"

#include <sys/sysmacros.h>

#include "bpf/targets-record.h"
#include "lib/capture/tracers/io-names.h"
#include "lib/os/maps.h"

enum
{
  MINOR_BITS = 20,
};

struct Untracked
{
  GHashTable *loading; /* by pid, the name of each program of which perf has reported the exec and no map */
  GString *refused;    /* the events of -e that threads inherit, and so lose */
  GString *path;
  bool is_decoding;
};

Untracked *
untracked_new (const PerfPlan *plan)
{
  Untracked *self = g_new (Untracked, 1);
  const char *last_name = NULL;

  *self = (Untracked){ g_hash_table_new_full (NULL, NULL, NULL, g_free), g_string_new (NULL),
                       g_string_new (NULL), false };
  for (uint32_t i = 0; i < plan->events->len; i++)
    {
      const PerfPlannedEvent *event = perf_plan_get_event (plan, i);

      /* perf's switches only back up those of the programs. */
      if (event->name == NULL || event->probe.flags & (PERF_PROBE_EVERY_TASK | PERF_PROBE_SWITCHES) ||
          g_strcmp0 (event->name, last_name) == 0)
        continue;
      g_string_append_printf (self->refused, "%s%s", last_name != NULL ? ", " : "",
                              event->probe.part != NULL ? event->probe.part : event->name);
      last_name = event->name;
    }
  return self;
}

void
untracked_free (Untracked *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->loading);
  g_string_free (self->refused, TRUE);
  g_string_free (self->path, TRUE);
  g_free (self);
}

/* The events are removed after the exec is reported, and before the program is mapped. */
bool
untracked_is_false_exit (Untracked *self, const Event *event, const EventSink *sink)
{
  gpointer pid = GINT_TO_POINTER (event->pid);
  g_autofree char *name = NULL;

  if (self->is_decoding)
    return false;
  if (event->type == EVENT_EXEC)
    g_hash_table_insert (self->loading, pid, g_strdup (event->task.name));
  else if (event->type == EVENT_LOST && event->lost.reason == LOSS_LOST && !event->lost.spares_cpu_clock)
    g_hash_table_remove_all (self->loading);
  else if (event->type == EVENT_MAP || event->type == EVENT_EXIT)
    g_hash_table_steal_extended (self->loading, pid, NULL, (gpointer *) &name);
  if (event->type != EVENT_EXIT || name == NULL)
    return false;
  if (self->refused->len > 0)
    event_emit_note (
        sink,
        "The program %s is setuid, setgid or unreadable, so the kernel refused to record %s for it "
        "and what it started.",
        name, self->refused->str);
  return true;
}

static bool
read_map (Untracked *self, Cursor payload, Event *event)
{
  const uint8_t *bytes = cursor_bytes (&payload, sizeof (TrackedMap));
  TrackedMap map;

  if (bytes == NULL)
    return false;
  memcpy (&map, bytes, sizeof map);

  const char *path = io_name_read (map.name, &payload, self->path);

  event->map = (EventMap){
    .start = map.start,
    .end = map.end,
    .offset = map.offset,
    .path = path != NULL  ? path
            : map.is_vdso ? VDSO_PATH
                          : "//anon",
    .device = makedev (map.device >> MINOR_BITS, map.device % (1U << MINOR_BITS)),
    .inode = map.inode,
  };
  return !payload.failed;
}

static bool
read_task (Cursor payload, Event *event)
{
  const int32_t pid = (int32_t) cursor_u32 (&payload);
  const int32_t tid = (int32_t) cursor_u32 (&payload);
  const char *name = cursor_string (&payload);

  if (event->type == EVENT_FORK)
    {
      event->fork.parent_pid = event->pid;
      event->fork.parent_tid = event->tid;
    }
  else if (event->type != EVENT_EXIT)
    event->task.name = name;
  event->pid = pid;
  event->tid = tid;
  return !payload.failed;
}

bool
untracked_decode (Untracked *self, const KernelRecord *record, const PerfStamp *stamp, const EventSink *sink)
{
  static const EventType types[] = {
    [TRACKED_FORK] = EVENT_FORK, [TRACKED_EXEC] = EVENT_EXEC, [TRACKED_RENAME] = EVENT_RENAME,
    [TRACKED_EXIT] = EVENT_EXIT, [TRACKED_MAP] = EVENT_MAP,
  };

  if (record->role >= G_N_ELEMENTS (types))
    return false;

  Event event = event_init (types[record->role]);

  event.pid = stamp->pid;
  event.tid = stamp->tid;
  event.cpu = stamp->cpu;
  event.time_ns = stamp->time_ns;
  if (event.type == EVENT_MAP ? !read_map (self, record->payload, &event)
                              : !read_task (record->payload, &event))
    return false;
  self->is_decoding = true;
  event_emit (sink, &event);
  self->is_decoding = false;
  return true;
}
