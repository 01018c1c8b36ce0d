/* `io`: pairs the entry and exit of each file I/O call, and tracks file descriptors through the calls. Two
 * filtered tracepoints cover all calls, since closing a tracepoint takes tens of milliseconds. The stack
 * trace is a separate record, so that an overflow loses stacks rather than calls. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "lib/capture/tracers/caller.h"
#include "lib/capture/tracers/held-stack.h"
#include "lib/capture/tracers/open-watch.h"

#define URING_CLOSE_OPCODE "19"

enum
{
  NAME_TIMEOUT_NS = 200000000, /* how long an open waits for its name */
};

typedef enum
{
  ROLE_ENTRY,
  ROLE_EXIT,
  ROLE_STACK, /* these two come just before or after the entry */
  ROLE_PATH,
  ROLE_NEW_TASK,    /* within a clone, after its fork event */
  ROLE_URING_CLOSE, /* an io_uring close: the descriptor and the time are unknown */
} Role;

typedef struct
{
  Tracer tracer;
  SyscallFields fields;
  PerfField path;
  PerfField clone_flags;
  int64_t min_duration_ns;
  FdLookups *lookups;
  OpenWatch *watch;
  IoBacklog backlog;
  GHashTable *callers; /* by tid */
  GHashTable *tables;  /* by pid */
  const GArray *attached_pids;
  GStringChunk *texts;
  int64_t gap_end_ns;
  bool has_noted_abi;
} Io;

static Caller *
find_caller (const Io *self, int32_t tid)
{
  return g_hash_table_lookup (self->callers, GINT_TO_POINTER (tid));
}

static Caller *
get_caller (Io *self, const PerfStamp *stamp)
{
  Caller *caller = find_caller (self, stamp->tid);

  if (G_UNLIKELY (caller == NULL))
    {
      caller = g_new0 (Caller, 1);
      caller->tid = stamp->tid;
      g_hash_table_insert (self->callers, GINT_TO_POINTER (stamp->tid), caller);
    }
  caller->pid = stamp->pid;
  return caller;
}

static FileTable *
find_table (const Io *self, int32_t pid)
{
  return g_hash_table_lookup (self->tables, GINT_TO_POINTER (pid));
}

static FileTable *
put_table (Io *self, int32_t pid, FileTable *table)
{
  g_hash_table_insert (self->tables, GINT_TO_POINTER (pid), table);
  return table;
}

static FileTable *
get_table (Io *self, int32_t pid)
{
  FileTable *table = find_table (self, pid);

  return table != NULL ? table : put_table (self, pid, file_table_new (self->gap_end_ns));
}

/* Names */

static void
advance (Io *self, int64_t now_ns)
{
  for (FdLookup lookup; fd_lookups_take (self->lookups, now_ns, &lookup); g_free (lookup.text))
    if (lookup.type == FD_LOOKUP_PATH && find_caller (self, lookup.tid) != NULL)
      caller_believe_path (find_caller (self, lookup.tid), &lookup);
    else if (lookup.type == FD_LOOKUP_FILE && find_table (self, lookup.pid) != NULL)
      file_table_believe (find_table (self, lookup.pid), &lookup);
  io_backlog_release_front (&self->backlog, now_ns);
}

static void
take_path (Io *self, Caller *caller, Cursor raw)
{
  caller_set_kernel_path (caller, perf_field_read (&self->path, raw, self->texts).text);
  g_string_chunk_clear (self->texts);
}

/* Samples */

static OpenFile *
finish_with_path (Io *self, Caller *caller, const IoCall *call)
{
  const int64_t end_ns = call->start_ns + call->duration_ns;
  const int64_t result = call->extras[IO_EXTRA_RESULT].number;
  const bool has_opened = caller->syscall->role == SYSCALL_OPEN && result >= 0;
  const bool is_nameless = has_opened && (call->extras[IO_EXTRA_FLAGS].number & O_TMPFILE) == O_TMPFILE;
  OpenFile *file = open_file_new ();

  file->given = is_nameless ? NULL : caller_take_given_path (caller);

  /* Only the directory's name is needed. Drop its parent, or a tree walk would build a long chain. */
  if (caller->file->directory == NULL || caller->file->name != NULL)
    {
      g_clear_pointer (&caller->file->directory, open_file_unref);
      file->directory = open_file_ref (caller->file);
    }
  file->due_ns = end_ns + NAME_TIMEOUT_NS;
  g_clear_pointer (&caller->awaited, open_file_unref);
  if (has_opened)
    file_table_set (get_table (self, caller->pid), (int32_t) result, file, end_ns);
  else
    {
      caller->awaited = open_file_ref (file);
      caller->awaited_address = caller->arguments[caller->syscall->path];
    }
  return file;
}

static OpenFile *
finish_use (Io *self, const Caller *caller, const IoCall *call, OpenFile *file)
{
  FileTable *table = get_table (self, caller->pid);
  const int32_t fd = (int32_t) call->extras[IO_EXTRA_FD].number;

  /* The descriptor was not open. Keep the call from getting the name of a later file with that number. */
  if (call->extras[IO_EXTRA_RESULT].number == -EBADF && file->name == NULL && file->given == NULL)
    return open_file_new ();
  if (file->name == NULL && file_table_claim_look (table, fd, file))
    {
      const int64_t due_ns = fd_lookups_look_at_file (self->lookups, caller->pid, caller->tid, fd);

      file->due_ns = MAX (file->due_ns, due_ns);
    }
  return open_file_ref (file);
}

/* The time spent on each file of a copy is unknown, so each gets half. This records the write half, and
 * leaves the read half in `call`. */
static void
record_target (Io *self, const Caller *caller, IoCall *call)
{
  IoCall half = *call;

  call->duration_ns /= 2;
  half.start_ns += call->duration_ns;
  half.duration_ns -= call->duration_ns;
  half.extras[IO_EXTRA_CALL].text = caller->syscall->target_name;
  half.extras[IO_EXTRA_FD].number = (int32_t) caller->arguments[caller->syscall->target_fd];
  half.file = finish_use (self, caller, &half, caller->target);
  half.stack = call->stack != NULL ? held_stack_new (call->stack) : NULL;
  io_backlog_add (&self->backlog, &half);
}

static void
record_call (Io *self, Caller *caller, int64_t end_ns, int64_t result)
{
  IoCall call = caller_describe_call (caller, end_ns, result);

  call.file = caller->syscall->role & SYSCALLS_WITH_PATH ? finish_with_path (self, caller, &call)
                                                         : finish_use (self, caller, &call, caller->file);
  call.is_short = call.duration_ns < self->min_duration_ns;
  call.stack = call.is_short ? NULL : g_steal_pointer (&caller->stack);
  if (caller->syscall->role == SYSCALL_COPY)
    record_target (self, caller, &call);
  io_backlog_add (&self->backlog, &call);
}

/* Descriptors */

static OpenFile *
get_file (const Caller *caller, FileTable *table, int32_t fd)
{
  const bool is_sync = caller->syscall->role == SYSCALL_USE && caller->syscall->fd == 0;
  OpenFile *file;

  if (fd >= 0 || (caller->syscall->role & SYSCALLS_WITH_PATH))
    return file_table_get (table, fd, caller->entered_ns);
  file = open_file_new ();
  file->name = is_sync ? g_strdup ("[all files]") : NULL;
  return file;
}

static void
take_entry (Io *self, Caller *caller, const Hit *hit)
{
  const int64_t time_ns = hit->stamp.time_ns;
  const Syscall *syscall = syscalls_find (tracepoint_read_number (&self->fields.enter_number, hit->raw));
  FileTable *table = get_table (self, caller->pid);

  g_clear_pointer (&caller->file, open_file_unref);
  g_clear_pointer (&caller->target, open_file_unref);
  caller->syscall = syscall;
  caller->entered_ns = time_ns;
  if (syscall == NULL)
    return;
  for (int i = 0; i < N_SYSCALL_ARGUMENTS; i++)
    caller->arguments[i + 1] = (uint64_t) tracepoint_read_number (&self->fields.arguments[i], hit->raw);

  const int32_t fd = caller_get_fd (caller);

  if (caller_unshares_table (caller))
    file_table_give_up (table);
  if (caller_is_recorded (caller) || caller_copies_descriptor (caller))
    caller->file = get_file (caller, table, fd);
  if (syscall->role == SYSCALL_COPY)
    caller->target = get_file (caller, table, (int32_t) caller->arguments[syscall->target_fd]);
  if (syscall->role == SYSCALL_CLOSE)
    file_table_forget (table, fd, fd, time_ns);
  caller_forget_closed (caller, table, time_ns);
}

static void
take_exit (Io *self, Caller *caller, const Hit *hit)
{
  const int64_t time_ns = hit->stamp.time_ns;
  const Syscall *syscall = caller->syscall;
  const int64_t result = tracepoint_read_number (&self->fields.result, hit->raw);

  if (syscall != NULL && syscall->number == tracepoint_read_number (&self->fields.exit_number, hit->raw))
    {
      FileTable *table = get_table (self, caller->pid);

      caller_forget_closed (caller, table, time_ns);
      if (syscall->role == SYSCALL_CLOSE)
        file_table_confirm_close (table, caller_get_fd (caller), time_ns);
      if (caller_copies_descriptor (caller) && result >= 0)
        file_table_set (table, (int32_t) result, caller->file, time_ns);
      if (caller_is_recorded (caller))
        record_call (self, caller, time_ns, result);
    }
  caller_end_call (caller);
}

/* A descriptor table is tracked only while all threads of one process, and no others, share it. */
static void
take_new_task (Io *self, const Caller *caller, const Hit *hit)
{
  const int64_t flags = tracepoint_read_number (&self->clone_flags, hit->raw);

  if (caller->syscall == NULL || caller->syscall->role != SYSCALL_CLONE ||
      !(flags & CLONE_FILES) == !(flags & CLONE_THREAD))
    return;
  file_table_give_up (get_table (self, caller->pid));
  if (caller->child_pid != 0)
    file_table_give_up (get_table (self, caller->child_pid));
}

static void
take_during_gap (Io *self, const Hit *hit)
{
  const Syscall *syscall = hit->role == ROLE_ENTRY
                               ? syscalls_find (tracepoint_read_number (&self->fields.enter_number, hit->raw))
                               : NULL;

  if (syscall != NULL && syscall->role & SYSCALLS_RECORDED)
    tracer_emit_incomplete (&self->tracer, hit->stamp.time_ns);
}

static void
io_take (Tracer *tracer, const Hit *hit)
{
  Io *self = (Io *) tracer;

  advance (self, hit->stamp.time_ns);
  if (!syscalls_fit_abi (hit->abi))
    {
      if (!self->has_noted_abi)
        event_emit_note (&tracer->sink, "The file calls of %d-bit programs were left out.",
                         hit->abi == PERF_SAMPLE_REGS_ABI_32 ? 32 : 64);
      self->has_noted_abi = true;
      return;
    }
  if (hit->stamp.time_ns <= self->gap_end_ns)
    take_during_gap (self, hit);
  if (hit->stamp.time_ns <= self->gap_end_ns || hit->stamp.pid <= 0 || hit->stamp.tid <= 0)
    return;

  Caller *caller = get_caller (self, &hit->stamp);

  if (hit->role == ROLE_ENTRY)
    take_entry (self, caller, hit);
  else if (hit->role == ROLE_EXIT)
    take_exit (self, caller, hit);
  else if (hit->role == ROLE_PATH)
    take_path (self, caller, hit->raw);
  else if (hit->role == ROLE_NEW_TASK)
    take_new_task (self, caller, hit);
  else if (hit->role == ROLE_URING_CLOSE)
    file_table_give_up (get_table (self, caller->pid));
  else
    {
      g_free (caller->stack);
      caller->stack = held_stack_new (&hit->stack);
    }
}

/* Processes and time */

static void
fork_table (Io *self, const Event *event)
{
  Caller *parent = find_caller (self, event->fork.parent_tid);
  const bool was_seen = parent != NULL && parent->syscall != NULL && parent->syscall->role == SYSCALL_CLONE;
  FileTable *table =
      file_table_fork (get_table (self, event->fork.parent_pid), was_seen ? parent->entered_ns : 0,
                       MAX (event->time_ns, self->gap_end_ns));

  if (was_seen)
    parent->child_pid = event->pid;
  put_table (self, event->pid, table);
}

static void
io_observe (Tracer *tracer, const Event *event)
{
  Io *self = (Io *) tracer;

  if (event->type == EVENT_RENAME)
    return;

  advance (self, event->time_ns);
  g_hash_table_remove (self->callers, GINT_TO_POINTER (event->tid));
  if (event->tid != event->pid)
    return;
  io_backlog_release (&self->backlog, 0, event->pid);
  if (event->type == EVENT_FORK)
    fork_table (self, event);
  else if (event->type == EVENT_EXEC)
    put_table (self, event->pid, file_table_new (MAX (event->time_ns, self->gap_end_ns)));
  else
    g_hash_table_remove (self->tables, GINT_TO_POINTER (event->pid));
}

static void
forget_descriptors (Io *self)
{
  GHashTableIter tables;
  gpointer table;

  for (g_hash_table_iter_init (&tables, self->tables); g_hash_table_iter_next (&tables, NULL, &table);)
    file_table_forget (table, INT32_MIN, INT32_MAX, self->gap_end_ns);
}

static void
io_notify (Tracer *tracer, const PerfNotice *notice)
{
  Io *self = (Io *) tracer;
  GHashTableIter callers;
  gpointer value;

  if (notice->type != PERF_NOTICE_ON)
    advance (self, notice->time_ns);
  for (g_hash_table_iter_init (&callers, self->callers); g_hash_table_iter_next (&callers, NULL, &value);)
    {
      Caller *caller = value;
      const bool is_recorded = caller_is_recorded (caller);

      if (is_recorded && notice->type == PERF_NOTICE_OFF)
        record_call (self, caller, notice->time_ns, IO_UNKNOWN);
      else if (is_recorded)
        tracer_emit_incomplete (tracer, notice->time_ns);
      g_hash_table_iter_remove (&callers);
    }
  io_backlog_release (&self->backlog, INT64_MAX, PID_UNKNOWN);
  self->gap_end_ns = MAX (self->gap_end_ns, MAX (notice->time_ns, notice->until_ns));
  forget_descriptors (self);

  for (guint i = 0; notice->type == PERF_NOTICE_ON && i < self->attached_pids->len; i++)
    {
      get_table (self, g_array_index (self->attached_pids, int32_t, i));
      fd_lookups_look_at_process (self->lookups, g_array_index (self->attached_pids, int32_t, i));
    }
}

static void
io_tick (Tracer *tracer, int64_t now_ns)
{
  Io *self = (Io *) tracer;

  advance (self, now_ns);
  io_backlog_release (&self->backlog, now_ns, PID_UNKNOWN);
}

/* Setting up */

static bool
io_start (Tracer *tracer, const PerfCounters *counters, GError **error)
{
  return open_watch_start (((Io *) tracer)->watch, counters, error);
}

static void
io_free (Tracer *tracer)
{
  Io *self = (Io *) tracer;

  open_watch_free (self->watch);
  fd_lookups_free (self->lookups);
  io_backlog_clear (&self->backlog);
  g_hash_table_unref (self->callers);
  g_hash_table_unref (self->tables);
  g_string_chunk_free (self->texts);
  g_free (self);
}

/* NULL if this kernel lacks it. */
static Tracepoint *
load_if_there (const TracingDir *dir, const char *name)
{
  g_autofree char *path = g_strdelimit (g_strconcat ("events/", name, NULL), ":", '/');

  return tracing_dir_has (dir, path) ? tracepoint_load (dir, name, NULL) : NULL;
}

/* clone3() passes its flags in memory, so only this tracepoint shows them. */
static bool
add_new_task_probe (Io *self, const TracerSetup *setup, const TracingDir *dir, GError **error)
{
  g_autoptr (Tracepoint) birth = tracepoint_load (dir, "task:task_newtask", error);

  return birth != NULL && tracepoint_get_field (birth, "clone_flags", &self->clone_flags, error) &&
         tracer_add_probe (setup, birth, (PerfProbe){ .role = ROLE_NEW_TASK }, error);
}

/* Older kernels name the tracepoint differently, and the oldest have no opcode field. */
static bool
add_uring_probe (const TracerSetup *setup, const TracingDir *dir, GError **error)
{
  g_autoptr (Tracepoint) submit = load_if_there (dir, "io_uring:io_uring_submit_req");
  PerfProbe closes = { .role = ROLE_URING_CLOSE };
  PerfField opcode;

  if (submit == NULL)
    submit = load_if_there (dir, "io_uring:io_uring_submit_sqe");
  if (submit != NULL && tracepoint_get_field (submit, "opcode", &opcode, NULL))
    closes.filter = "opcode == " URING_CLOSE_OPCODE;
  return submit == NULL || tracer_add_probe (setup, submit, closes, error);
}

/* Newer kernels copy the path into the record. */
static bool
add_path_probe (Io *self, const TracerSetup *setup, const TracingDir *dir, GError **error)
{
  g_autoptr (Tracepoint) openat = load_if_there (dir, "syscalls:sys_enter_openat");

  return openat == NULL || !tracepoint_get_field (openat, "__filename_val", &self->path, NULL) ||
         tracer_add_probe (setup, openat, (PerfProbe){ .role = ROLE_PATH }, error);
}

static bool
add_probes (Io *self, const TracerSetup *setup, GError **error)
{
  g_autofree char *paired = syscalls_make_filter (SYSCALLS_PAIRED);
  g_autofree char *recorded = syscalls_make_filter (SYSCALLS_RECORDED | SYSCALL_FCNTL);
  const PerfProbe entries = { .filter = paired, .flags = PERF_PROBE_ABI, .role = ROLE_ENTRY };
  const PerfProbe exits = { .filter = paired, .flags = PERF_PROBE_ABI, .role = ROLE_EXIT };
  const PerfProbe stacks = { .filter = recorded,
                             .lane = PERF_LANE_STACKS,
                             .flags = PERF_PROBE_ABI | PERF_PROBE_USER_STACK,
                             .role = ROLE_STACK };
  g_autoptr (TracingDir) dir = tracepoints_open (setup->options->tracing_dir, setup->name, error);
  g_autoptr (Tracepoint) enter = dir != NULL ? tracepoint_load (dir, "raw_syscalls:sys_enter", error) : NULL;
  g_autoptr (Tracepoint) leave = enter != NULL ? tracepoint_load (dir, "raw_syscalls:sys_exit", error) : NULL;

  if (leave == NULL || !syscall_fields_init (&self->fields, enter, leave, error) ||
      !tracer_add_probe (setup, enter, entries, error) || !tracer_add_probe (setup, enter, stacks, error))
    return false;
  self->watch = open_watch_new (setup, dir, enter, leave, &self->fields, self->lookups, error);
  return self->watch != NULL && tracer_add_probe (setup, leave, exits, error) &&
         add_new_task_probe (self, setup, dir, error) && add_uring_probe (setup, dir, error) &&
         add_path_probe (self, setup, dir, error);
}

Tracer *
io_tracer_new (const TracerSetup *setup, GError **error)
{
  static const TracerClass class = { .start = io_start,
                                     .take = io_take,
                                     .observe = io_observe,
                                     .notify = io_notify,
                                     .tick = io_tick,
                                     .free = io_free };
  Io *self = g_new0 (Io, 1);
  g_autoptr (Tracer) tracer = &self->tracer;

  self->tracer = (Tracer){ &class, &kind_io, setup->sink };
  self->min_duration_ns = setup->options->min_duration_ns;
  self->lookups = fd_lookups_new ();
  self->backlog.sink = setup->sink;
  self->callers = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) caller_free);
  self->tables = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) file_table_free);
  self->attached_pids = setup->plan->attached_pids;
  self->texts = g_string_chunk_new (256);
  return add_probes (self, setup, error) ? g_steal_pointer (&tracer) : NULL;
}
