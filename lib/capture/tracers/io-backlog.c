#include "lib/capture/tracers/io-backlog.h"

#include "lib/capture/tracers/held-stack.h"

enum
{
  MAX_STACK_BYTES_HELD = 32 << 20, /* beyond this, calls wait without their stacks */
};

void
held_call_clear (HeldCall *self)
{
  open_file_unref (self->file);
  open_file_unref (self->target);
  g_free (self->stack);
  *self = (HeldCall){ 0 };
}

void
io_backlog_clear (IoBacklog *self)
{
  for (HeldCall *held; (held = g_queue_pop_head (&self->calls)) != NULL; g_free (held))
    held_call_clear (held);
}

static void
emit (const IoBacklog *self, HeldCall *held, int64_t now_ns)
{
  g_autofree char *path = open_file_get_path (held->file, now_ns);
  g_autofree char *target = open_file_get_path (held->target, now_ns);

  io_call_emit (&held->call, (const char *const[]){ path, target }, held->stack, self->min_duration_ns,
                &self->sink);
  held_call_clear (held);
}

static bool
is_ready (const HeldCall *held, int64_t now_ns)
{
  return MAX (open_file_get_due_ns (held->file), open_file_get_due_ns (held->target)) < now_ns;
}

void
io_backlog_add (IoBacklog *self, HeldCall *held)
{
  if (is_ready (held, held->call.end_ns))
    {
      emit (self, held, held->call.end_ns);
      return;
    }
  if (self->n_stack_bytes > MAX_STACK_BYTES_HELD ||
      held->call.end_ns - held->call.start_ns < self->min_duration_ns)
    g_clear_pointer (&held->stack, g_free);
  self->n_stack_bytes += held_stack_get_size (held->stack);
  g_queue_push_tail (&self->calls, g_memdup2 (held, sizeof *held));
  *held = (HeldCall){ 0 };
}

static void
release (IoBacklog *self, GList *link, int64_t now_ns)
{
  g_autofree HeldCall *held = link->data;

  g_queue_delete_link (&self->calls, link);
  self->n_stack_bytes -= held_stack_get_size (held->stack);
  emit (self, held, now_ns);
}

void
io_backlog_flush (IoBacklog *self, int64_t now_ns, int32_t pid)
{
  for (GList *link = self->calls.head, *next; link != NULL; link = next)
    {
      const HeldCall *held = link->data;

      next = link->next;
      if (pid == PID_UNKNOWN || held->call.pid == pid || is_ready (held, now_ns))
        release (self, link, now_ns);
    }
}

void
io_backlog_release (IoBacklog *self, int64_t now_ns)
{
  while (self->calls.head != NULL && is_ready (self->calls.head->data, now_ns))
    release (self, self->calls.head, now_ns);
}
