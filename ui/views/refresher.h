/* Keeps a view in step with its session: works out what it shows off the main loop, only while it is
 * mapped, and while recording no more often than keeps the cost small. Main thread only. */
#pragma once

#include "ui/session/background.h"
#include "ui/session/session.h"

typedef struct Refresher Refresher;

typedef struct
{
  /* A job that owns all that `work` touches, or NULL if there is nothing to do. No other job is
   * running, so it may take over what the last one made. */
  gpointer (*prepare) (GtkWidget *view);
  WorkerFunc work;

  /* Not called if another recording is shown by now. */
  void (*show) (GtkWidget *view, gpointer job);
  GDestroyNotify free;
} RefresherClass;

/* It refreshes for each new profile by itself. `class` is static. */
Refresher *refresher_new (GtkWidget *view, Session *session, const RefresherClass *class);
void refresher_free (Refresher *self);

/* For any other reason. Takes NULL, as in a view that is being destroyed. */
void refresher_request (Refresher *self);
