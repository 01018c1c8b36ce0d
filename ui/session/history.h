/* A stack of values with a current position, for Back and Undo. Use it from one thread. */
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

/* Adds a value after the current one, dropping any that were undone. */
void history_push (History *self, gpointer value);

/* Returns false, without moving, at either end. */
bool history_step (History *self, StepDirection direction);
bool history_can_step (const History *self, StepDirection direction);
