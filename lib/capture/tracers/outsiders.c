#include "lib/capture/tracers/outsiders.h"

#include <fcntl.h>

#include "lib/os/proc-text.h"

enum
{
  STACK_START_FIELD = 26, /* of /proc/PID/stat, counted from the one after the name */
};

typedef struct
{
  uint64_t stack_start;
  bool is_mapped;
} Outsider;

struct Outsiders
{
  const ProcDir *proc;
  EventSink sink;
  GHashTable *by_pid;
};

Outsiders *
outsiders_new (const ProcDir *proc, EventSink sink)
{
  Outsiders *self = g_new (Outsiders, 1);

  *self = (Outsiders){ proc, sink, g_hash_table_new_full (NULL, NULL, NULL, g_free) };
  return self;
}

void
outsiders_free (Outsiders *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->by_pid);
  g_free (self);
}

static bool
runs_program (int32_t pid, uint64_t stack_start)
{
  ProcText text;
  const char *name_end = strrchr (proc_text_read (&text, AT_FDCWD, "/proc/%d/stat", pid), ')');
  g_auto (GStrv) fields = g_strsplit (name_end != NULL ? name_end : "", " ", -1);

  return g_strv_length (fields) > STACK_START_FIELD &&
         g_ascii_strtoull (fields[STACK_START_FIELD], NULL, 10) == stack_start;
}

/* The process table has the mappings of the program before, and would not read them again. */
static void
emit_new_program (const Outsiders *self, Event event)
{
  g_autoptr (GArray) maps = proc_dir_read_maps (self->proc, event.pid);

  event.type = EVENT_EXEC;
  event_emit (&self->sink, &event);
  event.type = EVENT_MAP;
  for (guint i = 0; maps != NULL && i < maps->len; i++)
    {
      event.map = g_array_index (maps, EventMap, i);
      event_emit (&self->sink, &event);
    }
}

bool
outsiders_follow (Outsiders *self, int32_t pid, uint64_t stack_start, int64_t time_ns)
{
  const Outsider *known = g_hash_table_lookup (self->by_pid, GINT_TO_POINTER (pid));

  if (known != NULL && known->stack_start == stack_start)
    return known->is_mapped;

  const Outsider outsider = { stack_start, self->proc != NULL && runs_program (pid, stack_start) };
  Event event = event_init (EVENT_ATTACH);

  event.pid = event.tid = pid;
  event.time_ns = time_ns;
  if (outsider.is_mapped && known != NULL)
    emit_new_program (self, event);
  else if (outsider.is_mapped)
    event_emit (&self->sink, &event);
  g_hash_table_insert (self->by_pid, GINT_TO_POINTER (pid), g_memdup2 (&outsider, sizeof outsider));
  return outsider.is_mapped;
}
