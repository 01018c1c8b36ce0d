/* Helpers for writing a view. Main thread only. */
#pragma once

#include "ui/session/session.h"

/* Calls `callback` with the view for a signal of the session, until the view is destroyed. */
void view_follow (gpointer view, Session *session, const char *signal, GCallback callback);

typedef void (*ChosenFunc) (gpointer view, const char *path);

/* Asks for a file or a folder without waiting; a cancel calls nothing. */
void view_choose_file (GtkWidget *view, const char *title, GtkFileChooserAction action, ChosenFunc chosen);
