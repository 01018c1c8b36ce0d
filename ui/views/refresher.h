/* Keeps a view up to date with its session. The view's data is computed on a worker thread, only while the
 * view is mapped, and at a limited rate while recording. Main thread only. */
#pragma once

#include "ui/session/background.h"
#include "ui/session/session.h"

typedef struct Refresher Refresher;

typedef struct
{
  /* Returns a job that owns all that `work` uses, or NULL if there is nothing to do. No other job is running,
   * so the new one may take over the previous one's results. */
  gpointer (*prepare) (GtkWidget *view);
  WorkerFunc work;

  /* Not called if the recording has been replaced in the meantime. */
  void (*show) (GtkWidget *view, gpointer job);
  GDestroyNotify free;
} RefresherClass;

/* Refreshes automatically for each new profile. `class` must be static. */
Refresher *refresher_new (GtkWidget *view, Session *session, const RefresherClass *class);
void refresher_free (Refresher *self);

/* Requests a refresh for any other reason. Accepts NULL, for a view that is being destroyed. */
void refresher_request (Refresher *self);
