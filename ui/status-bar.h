/* The line at the foot of the window: what the document is doing, its samples, losses and doubts, its engine
 * and why, its notes, and the progress of long work. Main thread only. */
#pragma once

#include <gtk/gtk.h>

#include "ui/session/session.h"

#define STATUS_BAR_TYPE (status_bar_get_type ())
G_DECLARE_FINAL_TYPE (StatusBar, status_bar, STASHPROF, STATUS_BAR, GtkBox)

GtkWidget *status_bar_new (Document *document, Session *session);
