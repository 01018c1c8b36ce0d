#include "lib/formats/ftrace/task-events.h"

#include <sched.h>

const char *const task_event_paths[] = {
  "task/task_newtask", "task/task_rename", "sched/sched_process_exec", "sched/sched_process_exit", NULL,
};

/* Truncates `fields` at the last `key`, since a task name may contain the key. `value` gets what follows. */
static bool
split_at_last (Span *fields, const char *key, Span *value)
{
  Span rest = *fields;

  if (!span_take_through (&rest, key))
    return false;
  while (span_take_through (&rest, key))
    ;
  *value = rest;
  fields->end = rest.at - strlen (key);
  return true;
}

/* "pid=11028 comm=sh clone_flags=4100 oom_score_adj=0" */
static bool
parse_fork (const TraceLine *line, Span fields, Event *event)
{
  Span value;
  uint64_t flags;

  if (!split_at_last (&fields, " clone_flags=", &value) || !span_take_hex (&value, &flags) ||
      !span_take (&fields, "pid=") || !span_take_id (&fields, &event->tid))
    return false;
  event->type = EVENT_FORK;
  event->pid = flags & CLONE_THREAD ? line->pid : event->tid;
  event->fork.parent_pid = line->pid;
  event->fork.parent_tid = line->tid;
  return true;
}

/* "pid=11028 oldcomm=sh newcomm=sleep oom_score_adj=0"; some kernels leave out the pid. */
static bool
parse_rename (Span fields, Event *event, Span *task_name)
{
  if (span_take (&fields, "pid="))
    span_take_id (&fields, &event->tid);
  event->type = EVENT_RENAME;
  event->pid = PID_UNKNOWN;
  return split_at_last (&fields, " oom_score_adj=", task_name) &&
         split_at_last (&fields, " newcomm=", task_name);
}

/* "filename=/usr/bin/sleep pid=11028 old_pid=11028" */
static bool
parse_exec (Span fields, Event *event, Span *task_name)
{
  if (!split_at_last (&fields, " pid=", task_name) || !span_take (&fields, "filename="))
    return false;
  *task_name = fields;
  split_at_last (&fields, "/", task_name);
  event->type = EVENT_EXEC;
  event->pid = event->tid;
  return true;
}

bool
task_event_parse (
    const TraceLine *line, Span name, Span fields, Event *event, char task_name[TASK_NAME_BYTES])
{
  Span new_name;

  *event = event_init (EVENT_EXIT);
  event->cpu = line->cpu;
  event->pid = line->pid;
  event->tid = line->tid;
  event->time_ns = line->time_ns;
  if (span_equals (name, "sched_process_exit"))
    return true;
  if (span_equals (name, "task_newtask"))
    return parse_fork (line, fields, event);
  if (!(span_equals (name, "task_rename") && parse_rename (fields, event, &new_name)) &&
      !(span_equals (name, "sched_process_exec") && parse_exec (fields, event, &new_name)))
    return false;
  span_copy (new_name, task_name, TASK_NAME_BYTES);
  event->task.name = task_name;
  return true;
}
