#include "ui/session/history.h"

void
history_init (History *self, gpointer first, GDestroyNotify free_value)
{
  *self = (History){ .values = g_ptr_array_new_with_free_func (free_value) };
  g_ptr_array_add (self->values, first);
}

void
history_clear (History *self)
{
  g_clear_pointer (&self->values, g_ptr_array_unref);
}

gpointer
history_get (const History *self)
{
  return self->values->pdata[self->position];
}

void
history_push (History *self, gpointer value)
{
  g_ptr_array_set_size (self->values, (int) ++self->position);
  g_ptr_array_add (self->values, value);
}

bool
history_can_step (const History *self, StepDirection direction)
{
  return direction == STEP_BACK ? self->position > 0 : self->position + 1 < self->values->len;
}

bool
history_step (History *self, StepDirection direction)
{
  if (!history_can_step (self, direction))
    return false;
  self->position = direction == STEP_BACK ? self->position - 1 : self->position + 1;
  return true;
}
