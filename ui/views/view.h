/* Helpers for writing a view. Main thread only. */
#pragma once

#include "ui/session/session.h"

/* Calls `callback` with the view for a signal of the session, until the view is destroyed. */
void view_follow (gpointer view, Session *session, const char *signal, GCallback callback);

typedef void (*ChosenFunc) (gpointer view, const char *path);

/* Shows a file or folder dialog without blocking. `chosen` is not called if the user cancels. */
void view_choose_file (GtkWidget *view, const char *title, GtkFileChooserAction action, ChosenFunc chosen);
