#include "lib/capture/tracers/io-backlog.h"

#include "lib/capture/tracers/held-stack.h"

enum
{
  MAX_STACK_BYTES_HELD = 32 << 20, /* beyond this, calls wait without their stacks */
};

static void
call_clear (const IoCall *call)
{
  open_file_unref (call->file);
  g_free (call->stack);
}

void
io_backlog_clear (IoBacklog *self)
{
  for (IoCall *call; (call = g_queue_pop_head (&self->calls)) != NULL; g_free (call))
    call_clear (call);
}

static void
emit_call (const IoBacklog *self, IoCall call)
{
  static const EventFrame short_frame = { .name = "[short calls]" };
  g_autofree char *path = call.file->name == NULL ? open_file_get_path (call.file) : NULL;
  Event event = {
    .type = EVENT_SAMPLE,
    .cpu = CPU_UNKNOWN,
    .pid = call.pid,
    .tid = call.tid,
    .time_ns = call.start_ns,
    .sample = { .kind = &kind_io, .weight = (uint64_t) call.duration_ns, .extras = call.extras },
  };

  call.extras[IO_EXTRA_PATH].text = call.file->name != NULL ? call.file->name : path;
  if (call.stack != NULL)
    event.sample.stack = *call.stack;
  else if (call.is_short)
    event.sample.stack = (EventStack){ .frames = &short_frame, .n_frames = 1 };
  else
    event.sample.stack.end = STACK_CUT_BEHIND;
  event_emit (&self->sink, &event);
  call_clear (&call);
}

static bool
is_ready (const IoCall *call, int64_t now_ns)
{
  return call->file->name != NULL || call->file->due_ns <= now_ns;
}

void
io_backlog_add (IoBacklog *self, const IoCall *call)
{
  if (is_ready (call, call->start_ns + call->duration_ns))
    {
      emit_call (self, *call);
      return;
    }

  IoCall *copy = g_memdup2 (call, sizeof *call);

  if (self->n_stack_bytes > MAX_STACK_BYTES_HELD)
    g_clear_pointer (&copy->stack, g_free);
  self->n_stack_bytes += held_stack_get_size (copy->stack);
  g_queue_push_tail (&self->calls, copy);
}

static void
release (IoBacklog *self, GList *link)
{
  g_autofree IoCall *call = link->data;

  g_queue_delete_link (&self->calls, link);
  self->n_stack_bytes -= held_stack_get_size (call->stack);
  emit_call (self, *call);
}

void
io_backlog_release (IoBacklog *self, int64_t now_ns, int32_t pid)
{
  for (GList *link = self->calls.head, *next; link != NULL; link = next)
    {
      next = link->next;
      if (is_ready (link->data, now_ns) || ((const IoCall *) link->data)->pid == pid)
        release (self, link);
    }
}

void
io_backlog_release_front (IoBacklog *self, int64_t now_ns)
{
  while (self->calls.head != NULL && is_ready (self->calls.head->data, now_ns))
    release (self, self->calls.head);
}
