#include "sources/tracers/seen-waits.h"

enum
{
  LIFETIME_NS = 1000000000,
  TOLERANCE = 4, /* two lengths are alike if they differ by less than the shorter over this */
};

typedef struct
{
  EventStack *stack;
  int64_t duration_ns;
  int64_t end_ns;
} SeenWait;

void
seen_waits_add (SeenWaits *self, EventStack *stack, int64_t duration_ns, int64_t end_ns)
{
  const SeenWait wait = { stack, duration_ns, end_ns };

  g_queue_push_head (&self->waits, g_memdup2 (&wait, sizeof wait));
}

const EventStack *
seen_waits_find (const SeenWaits *self, int64_t duration_ns)
{
  for (const GList *link = self->waits.head; link != NULL; link = link->next)
    {
      const SeenWait *wait = link->data;

      if (ABS (wait->duration_ns - duration_ns) < MIN (wait->duration_ns, duration_ns) / TOLERANCE)
        return wait->stack;
    }
  return NULL;
}

void
seen_waits_expire (SeenWaits *self, int64_t now_ns)
{
  while (self->waits.tail != NULL && ((SeenWait *) self->waits.tail->data)->end_ns < now_ns - LIFETIME_NS)
    {
      g_autofree SeenWait *wait = g_queue_pop_tail (&self->waits);

      g_free (wait->stack);
    }
}
