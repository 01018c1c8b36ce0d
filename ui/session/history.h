/* A value with its earlier and undone values, for Back and Undo. Use it from one thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum
{
  STEP_BACK,
  STEP_FORWARD,
} StepDirection;

typedef struct
{
  GPtrArray *values;
  guint position;
} History;

/* The history owns its values; `free_value` may be NULL. */
void history_init (History *self, gpointer first, GDestroyNotify free_value);
void history_clear (History *self);

gpointer history_get (const History *self);

/* Forgets what was undone. */
void history_push (History *self, gpointer value);

/* Returns false, and stays, at either end. */
bool history_step (History *self, StepDirection direction);
bool history_can_step (const History *self, StepDirection direction);
