#include "process.h"

#include "lib/os/proc-dir.h"
#include "lib/os/thread.h"
#include "lib/symbols/moved-text.h"
#include "lib/symbols/program-watch.h"

enum
{
  MAX_ANCESTORS = 256,
};

typedef struct
{
  Process process;
  GQueue threads; /* it lives as long as it has one */
  uint32_t n_running;
  ProgramWatch watch;
} ProcessEntry;

typedef struct
{
  Thread thread;
  GList in_process;
  GList in_ended;
  bool has_ended;
  bool was_gone; /* at the last sweep */
} ThreadEntry;

struct ProcessTable
{
  SpaceContext spaces;
  ProcDir *proc; /* or NULL */
  bool is_live;
  bool lacks_maps;
  ThreadChangedFunc changed;
  gpointer data;
  GHashTable *processes; /* by pid */
  GHashTable *threads;   /* by tid */
  GHashTable *by_name;   /* the threads of formats that have no ids */
  GQueue ended;
  uint64_t n_inherited_bytes; /* of the text that forks have copied */
};

ProcessTable *
process_table_new (BinaryStore *binaries,
                   const ProcessSearch *search,
                   ThreadChangedFunc changed,
                   gpointer data)
{
  ProcessTable *self = g_new0 (ProcessTable, 1);

  self->spaces.binaries = binaries;
  self->proc = search->proc_dir != NULL ? proc_dir_new (search->proc_dir) : NULL;
  self->is_live = search->is_live && self->proc != NULL;
  self->spaces.is_live = self->is_live;
  self->lacks_maps = search->lacks_maps;
  self->changed = changed;
  self->data = data;
  self->processes = g_hash_table_new (NULL, NULL);
  self->threads = g_hash_table_new (NULL, NULL);
  self->by_name = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return self;
}

static ProcessEntry *
owner_of (const ThreadEntry *entry)
{
  return (ProcessEntry *) entry->thread.process;
}

static ProcessEntry *
find_process (const ProcessTable *self, int32_t pid)
{
  return g_hash_table_lookup (self->processes, GINT_TO_POINTER (pid));
}

static ThreadEntry *
find_thread (const ProcessTable *self, int32_t tid)
{
  return g_hash_table_lookup (self->threads, GINT_TO_POINTER (tid));
}

static void
remove_thread (ProcessTable *self, ThreadEntry *entry)
{
  ProcessEntry *owner = owner_of (entry);

  g_hash_table_remove (self->threads, GINT_TO_POINTER (entry->thread.tid));
  g_queue_unlink (&owner->threads, &entry->in_process);
  if (entry->has_ended)
    g_queue_unlink (&self->ended, &entry->in_ended);
  g_free (entry->thread.name);
  g_free (entry->thread.attachment);
  g_free (entry);
  if (owner->threads.length > 0)
    return;

  g_hash_table_remove (self->processes, GINT_TO_POINTER (owner->process.pid));
  address_space_free (owner->process.space);
  g_free (owner->process.name);
  g_free (owner->process.command_line);
  g_free (owner->process.attachment);
  g_free (owner);
}

static GList *
list_threads (const ProcessTable *self)
{
  return g_list_concat (g_hash_table_get_values (self->by_name), g_hash_table_get_values (self->threads));
}

void
process_table_free (ProcessTable *self)
{
  g_autoptr (GList) threads = NULL;

  if (self == NULL)
    return;
  threads = list_threads (self);
  for (const GList *link = threads; link != NULL; link = link->next)
    remove_thread (self, link->data);
  g_hash_table_unref (self->processes);
  g_hash_table_unref (self->threads);
  g_hash_table_unref (self->by_name);
  proc_dir_free (self->proc);
  g_free (self);
}

uint64_t
process_table_get_size (const ProcessTable *self)
{
  const uint64_t n_threads = (uint64_t) g_hash_table_size (self->threads) + g_hash_table_size (self->by_name);

  /* Arrays have room to grow, and a name is both the thread's and its process's. */
  return 2 * (n_threads * (sizeof (ThreadEntry) + sizeof (ProcessEntry)) + self->spaces.n_bytes +
              self->n_inherited_bytes);
}

GList *
process_table_list_attached (const ProcessTable *self)
{
  g_autoptr (GList) threads = list_threads (self);
  GList *attached = NULL;

  for (const GList *link = threads; link != NULL; link = link->next)
    {
      ThreadEntry *entry = link->data;

      if (entry->thread.attachment != NULL && !entry->has_ended)
        attached = g_list_prepend (attached, &entry->thread);
    }
  return attached;
}

void
process_table_drop_attachments (ProcessTable *self)
{
  g_autoptr (GList) threads = list_threads (self);

  for (const GList *link = threads; link != NULL; link = link->next)
    {
      Thread *thread = link->data;

      g_clear_pointer (&thread->attachment, g_free);
      g_clear_pointer (&thread->process->attachment, g_free);
    }
}

static void
end_thread (ProcessTable *self, ThreadEntry *entry, int64_t time_ns)
{
  if (entry->has_ended)
    return;
  entry->has_ended = true;
  entry->thread.end_ns = time_ns;
  g_queue_push_tail_link (&self->ended, &entry->in_ended);
  if (--owner_of (entry)->n_running == 0)
    entry->thread.process->end_ns = time_ns;
  self->changed (&entry->thread, self->data);
}

/* Ends and forgets whatever had these ids before. */
static void
retire_thread (ProcessTable *self, int32_t tid, int64_t time_ns)
{
  ThreadEntry *entry = find_thread (self, tid);

  if (entry == NULL)
    return;
  if (entry->has_ended)
    self->changed (&entry->thread, self->data);
  end_thread (self, entry, time_ns);
  remove_thread (self, entry);
}

static void
retire_process (ProcessTable *self, int32_t pid, int64_t time_ns)
{
  for (const ProcessEntry *owner; (owner = find_process (self, pid)) != NULL;)
    retire_thread (self, ((const Thread *) owner->threads.head->data)->tid, time_ns);
}

static bool
is_gone (const ProcessTable *self, const ThreadEntry *entry)
{
  const Thread *thread = &entry->thread;
  g_auto (TaskStatus) status = { 0 };

  return entry->has_ended || (thread->attachment == NULL &&
                              !proc_dir_read_status (self->proc, thread->process->pid, thread->tid, &status));
}

/* A parent is kept for as long as its children are, whose descent goes through it. */
void
process_table_sweep (ProcessTable *self)
{
  g_autoptr (GList) threads = self->is_live ? g_hash_table_get_values (self->threads) : NULL;
  g_autoptr (GHashTable) parents = g_hash_table_new (NULL, NULL);

  for (const GList *link = threads; link != NULL; link = link->next)
    g_hash_table_add (parents, GINT_TO_POINTER (owner_of (link->data)->process.parent_pid));
  for (const GList *link = threads; link != NULL; link = link->next)
    {
      ThreadEntry *entry = link->data;
      const bool was_gone = entry->was_gone;

      entry->was_gone = is_gone (self, entry);
      if (was_gone && entry->was_gone &&
          !g_hash_table_contains (parents, GINT_TO_POINTER (entry->thread.tid)))
        retire_thread (self, entry->thread.tid, TIME_UNKNOWN);
    }
}

void
process_table_list_binaries (const ProcessTable *self, GHashTable *binaries)
{
  g_autoptr (GList) threads = list_threads (self);

  for (const GList *link = threads; link != NULL; link = link->next)
    if (owner_of (link->data)->threads.head->data == link->data)
      address_space_list_binaries (owner_of (link->data)->process.space, binaries);
}

/* The caller gives it a thread at once. */
static ProcessEntry *
add_process (ProcessTable *self, int32_t pid, int64_t start_ns, AddressSpace *space)
{
  ProcessEntry *owner = g_new0 (ProcessEntry, 1);

  owner->process = (Process){
    .pid = pid,
    .parent_pid = PID_UNKNOWN,
    .start_ns = start_ns,
    .space = space != NULL ? space : address_space_new (&self->spaces, pid, NULL),
  };
  if (pid != PID_UNKNOWN)
    g_hash_table_insert (self->processes, GINT_TO_POINTER (pid), owner);
  return owner;
}

static ThreadEntry *
add_thread (ProcessTable *self, ProcessEntry *owner, int32_t tid, int64_t start_ns, const char *name)
{
  ThreadEntry *entry = g_new0 (ThreadEntry, 1);

  entry->thread = (Thread){ &owner->process, tid, start_ns, TIME_UNKNOWN, g_strdup (name), NULL };
  entry->in_process.data = entry->in_ended.data = entry;
  g_queue_push_tail_link (&owner->threads, &entry->in_process);
  owner->n_running++;
  owner->process.end_ns = TIME_UNKNOWN;
  if (tid != PID_UNKNOWN)
    g_hash_table_insert (self->threads, GINT_TO_POINTER (tid), entry);
  return entry;
}

static void
take_maps (const ProcessTable *self, ProcessEntry *owner, const GArray *maps)
{
  owner->watch.maps_read_ns = clock_now_ns ();
  for (guint i = 0; i < maps->len; i++)
    {
      EventMap map = g_array_index (maps, EventMap, i);

      map.since_ns = self->is_live ? owner->watch.maps_read_ns : 0;
      address_space_map (owner->process.space, &map);
    }
}

/* Fills in what the events have not said about a process. */
static void
describe_from_proc (ProcessTable *self, ProcessEntry *owner, bool with_maps)
{
  Process *process = &owner->process;
  g_auto (TaskStatus) status = { 0 };

  if (self->proc == NULL)
    return;
  if ((process->name == NULL || process->parent_pid == PID_UNKNOWN) &&
      proc_dir_read_status (self->proc, process->pid, process->pid, &status))
    {
      process->parent_pid = status.parent_pid;
      if (process->name == NULL)
        process->name = g_steal_pointer (&status.name);
    }
  if (process->command_line == NULL)
    process->command_line = proc_dir_read_command_line (self->proc, process->pid);
  if (with_maps)
    {
      g_autoptr (GArray) maps = proc_dir_read_maps (self->proc, process->pid);

      take_maps (self, owner, maps);
    }
}

/* A thread that is new to the table. If its pid is unknown, /proc is asked, and else it is `likely_pid`. */
static ThreadEntry *
discover_thread (ProcessTable *self, int32_t pid, int32_t tid, int32_t likely_pid, int64_t time_ns)
{
  g_auto (TaskStatus) status = { 0 };
  ProcessEntry *owner;

  retire_thread (self, tid, time_ns);
  if (self->proc != NULL && proc_dir_read_status (self->proc, pid, tid, &status) && pid == PID_UNKNOWN)
    pid = status.pid;
  if (pid == PID_UNKNOWN)
    pid = likely_pid;

  owner = find_process (self, pid);
  if (owner == NULL)
    {
      owner = add_process (self, pid, TIME_UNKNOWN, NULL);
      describe_from_proc (self, owner, true);
    }
  return add_thread (self, owner, tid, TIME_UNKNOWN, status.name != NULL ? status.name : owner->process.name);
}

static ThreadEntry *
get_thread (ProcessTable *self, int32_t pid, int32_t tid, int64_t time_ns)
{
  ThreadEntry *entry;

  if (tid == PID_UNKNOWN)
    tid = pid;
  entry = find_thread (self, tid);
  if (G_LIKELY (entry != NULL && (pid == PID_UNKNOWN || entry->thread.process->pid == pid)))
    return entry;
  return discover_thread (self, pid, tid, tid, time_ns);
}

static ThreadEntry *
get_thread_by_name (ProcessTable *self, const char *name)
{
  const char *key = name != NULL ? name : "";
  ThreadEntry *entry = g_hash_table_lookup (self->by_name, key);

  if (entry != NULL)
    return entry;
  entry =
      add_thread (self, add_process (self, PID_UNKNOWN, TIME_UNKNOWN, NULL), PID_UNKNOWN, TIME_UNKNOWN, NULL);
  g_hash_table_insert (self->by_name, g_strdup (key), entry);
  return entry;
}

static void
replace_text (char **text, const char *value)
{
  char *copy = g_strdup (value);

  g_free (*text);
  *text = copy;
}

static void
rename_thread (ProcessTable *self, Thread *thread, const char *name)
{
  Process *process = thread->process;

  if (name == NULL || name[0] == '\0' || (process->name != NULL && g_strcmp0 (thread->name, name) == 0))
    return;
  replace_text (&thread->name, name);
  if (thread->tid == process->pid || process->name == NULL)
    replace_text (&process->name, name);
  self->changed (thread, self->data);
}

static bool
has_ids (const Event *event)
{
  return event->pid != PID_UNKNOWN || event->tid != PID_UNKNOWN;
}

Thread *
process_table_get_thread (ProcessTable *self, const Event *event, const char *comm)
{
  ThreadEntry *entry = has_ids (event) ? get_thread (self, event->pid, event->tid, event->time_ns)
                                       : get_thread_by_name (self, comm);

  rename_thread (self, &entry->thread, comm);
  return &entry->thread;
}

static void
advance_space (const ProcessTable *self, const Process *process, int64_t time_ns)
{
  if (self->is_live)
    address_space_advance (process->space, time_ns != TIME_UNKNOWN ? time_ns : clock_now_ns ());
}

static void
apply_fork (ProcessTable *self, const Event *event)
{
  const int32_t tid = event->tid != PID_UNKNOWN ? event->tid : event->pid;
  const bool has_parent = event->fork.parent_pid > 0 || event->fork.parent_tid > 0;
  const Thread *parent =
      has_parent ? &get_thread (self, event->fork.parent_pid, event->fork.parent_tid, event->time_ns)->thread
                 : NULL;
  g_autofree char *name = NULL;
  g_autofree char *command_line = NULL;
  const int32_t parent_pid = parent != NULL ? parent->process->pid : PID_UNKNOWN;
  AddressSpace *space = NULL;
  ProcessEntry *owner;

  if (parent != NULL && parent->tid == tid)
    return;
  if (parent != NULL && parent->name != NULL)
    self->n_inherited_bytes += strlen (parent->name);
  if (event->pid != tid || (parent != NULL && parent->process->pid == tid))
    {
      /* Only likely: a parent that was gone before /proc could be asked passes for a process. */
      const int32_t likely_pid = parent != NULL ? parent_pid : tid;
      Thread *thread;

      name = parent != NULL ? g_strdup (parent->name) : NULL;
      thread = &discover_thread (self, event->pid, tid, likely_pid, event->time_ns)->thread;
      thread->start_ns = event->time_ns;
      rename_thread (self, thread, name);
      return;
    }

  /* Copied first: retiring the pid's last user may take the parent's entry with it. */
  if (parent != NULL)
    {
      name = g_strdup (parent->name);
      command_line = g_strdup (parent->process->command_line);
      self->n_inherited_bytes += command_line != NULL ? strlen (command_line) : 0;
      advance_space (self, parent->process, event->time_ns);
      space = address_space_new (&self->spaces, tid, parent->process->space);
    }
  retire_process (self, tid, event->time_ns);
  retire_thread (self, tid, event->time_ns);
  owner = add_process (self, tid, event->time_ns, space);
  owner->process.parent_pid = parent_pid;
  owner->process.name = g_strdup (name);
  owner->process.command_line = g_steal_pointer (&command_line);
  owner->watch.maps_read_ns = clock_now_ns ();
  add_thread (self, owner, tid, event->time_ns, name);
}

static ProcessEntry *
start_program (ProcessTable *self, int32_t pid, int64_t time_ns, const char *name, const char *command_line)
{
  const ProcessEntry *old = find_process (self, pid);
  const int32_t parent_pid = old != NULL ? old->process.parent_pid : PID_UNKNOWN;
  ProcessEntry *owner;

  retire_process (self, pid, time_ns);
  retire_thread (self, pid, time_ns);
  owner = add_process (self, pid, time_ns, NULL);
  owner->process.parent_pid = parent_pid;
  owner->process.name = g_strdup (name);
  owner->process.command_line = g_strdup (command_line);
  describe_from_proc (self, owner, self->lacks_maps);
  add_thread (self, owner, pid, time_ns, owner->process.name);
  return owner;
}

static void
apply_exit (ProcessTable *self, const Event *event)
{
  const ProcessEntry *owner = event->tid == PID_UNKNOWN ? find_process (self, event->pid) : NULL;
  ThreadEntry *entry = find_thread (self, event->tid);

  if (entry != NULL)
    end_thread (self, entry, event->time_ns);
  for (const GList *link = owner != NULL ? owner->threads.head : NULL; link != NULL; link = link->next)
    end_thread (self, link->data, event->time_ns);

  /* A file may name a process's addresses long after its end, so there it is kept. */
  while (self->is_live && self->ended.length > MAX_ENDED_THREADS)
    remove_thread (self, self->ended.head->data);
}

static void
apply_map (ProcessTable *self, const Event *event)
{
  const Process *process = process_table_get_thread (self, event, NULL)->process;
  EventMap map = event->map;

  map.since_ns = self->is_live ? MAX (event->time_ns, 0) : 0;
  if (!moved_text_is_announced (process->space, &map, self->is_live ? self->proc : NULL, process->pid))
    address_space_map (process->space, &map);
}

static void
apply_rename (ProcessTable *self, const Event *event)
{
  Thread *thread = process_table_get_thread (self, event, event->task.name);

  if (event->task.command_line == NULL)
    return;
  replace_text (&thread->process->command_line, event->task.command_line);
  self->changed (thread, self->data);
}

void
process_table_apply (ProcessTable *self, const Event *event)
{
  if (!has_ids (event))
    return;
  switch (event->type)
    {
    case EVENT_MAP:
      apply_map (self, event);
      break;
    case EVENT_UNMAP:
      address_space_unmap (process_table_get_thread (self, event, NULL)->process->space, event->map.start,
                           event->map.end);
      break;
    case EVENT_FORK:
      apply_fork (self, event);
      break;
    case EVENT_EXEC:
      start_program (self, event->pid != PID_UNKNOWN ? event->pid : event->tid, event->time_ns,
                     event->task.name, event->task.command_line);
      break;
    case EVENT_RENAME:
      apply_rename (self, event);
      break;
    case EVENT_EXIT:
      apply_exit (self, event);
      break;
    case EVENT_ATTACH:
      process_table_get_thread (self, event, NULL);
      break;
    default:
      g_return_if_reached ();
    }
}

Thread *
process_table_cover (ProcessTable *self, Thread *thread, const Event *event, const EventStack *stack)
{
  ProcessEntry *owner = (ProcessEntry *) thread->process;
  const int32_t pid = owner->process.pid;
  const int32_t tid = thread->tid;
  const bool is_named = event->type == EVENT_SAMPLE && event->sample.comm != NULL;
  g_autoptr (GArray) maps = NULL;

  advance_space (self, thread->process, event->time_ns);
  if (!self->is_live || !self->lacks_maps || stack->n_addresses <= stack->n_kernel ||
      !((!is_named && program_watch_may_have_run_exec (&owner->watch, self->proc, pid)) ||
        program_watch_maps_may_be_stale (&owner->watch, owner->process.space, stack)))
    return thread;

  maps = proc_dir_read_maps (self->proc, pid);
  if (!program_was_replaced (self->proc, pid, owner->process.name, owner->process.space, maps))
    {
      take_maps (self, owner, maps);
      return thread;
    }
  /* /proc may be ahead of the sample, which then still belongs to the old program. */
  if (is_named && address_space_find (owner->process.space, stack->addresses[stack->n_kernel]) != NULL)
    {
      owner->watch.maps_read_ns = clock_now_ns ();
      return thread;
    }
  /* So does one from outside the new maps, as all are during an exec. The next sample looks again. */
  if (!program_holds_address (maps, stack->addresses[stack->n_kernel]))
    {
      owner->watch = (ProgramWatch){ 0 };
      return thread;
    }
  start_program (self, pid, event->time_ns, NULL, NULL);
  return &get_thread (self, pid, tid, event->time_ns)->thread;
}

bool
process_table_descends_from (ProcessTable *self, const Process *process, int32_t ancestor_pid)
{
  for (uint32_t i = 0; i < MAX_ANCESTORS && process->pid != ancestor_pid && process->parent_pid > 0; i++)
    {
      const ProcessEntry *parent = find_process (self, process->parent_pid);

      if (parent == NULL && find_thread (self, process->parent_pid) != NULL)
        return false;
      process = parent != NULL
                    ? &parent->process
                    : get_thread (self, process->parent_pid, PID_UNKNOWN, TIME_UNKNOWN)->thread.process;
    }
  return process->pid == ancestor_pid;
}

bool
process_locate (Process *self, uint64_t address, CodePlace *place)
{
  return address_space_locate (self->space, address, &place->binary, &place->offset);
}

uint64_t
process_get_layout_id (const Process *self)
{
  return address_space_get_layout_id (self->space);
}
