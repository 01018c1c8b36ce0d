/* What the views' own files share. Main thread only. */
#pragma once

#include "ui/views/views.h"

/* `name` is a GtkBuilder file of this directory. */
void view_set_template (GtkWidgetClass *class, const char *name);

/* Calls `callback` with the view for a signal of the session, until the view is destroyed. */
void view_follow (gpointer view, Session *session, const char *signal, GCallback callback);

typedef void (*ChosenFunc) (gpointer view, const char *path);

/* Asks for a file or a folder without waiting; a cancel calls nothing. */
void view_choose_file (GtkWidget *view, const char *title, GtkFileChooserAction action, ChosenFunc chosen);

GtkWidget *source_view_new (Session *session);
GtkWidget *compare_view_new (Session *session);
GtkWidget *summary_view_new (Session *session);
GtkWidget *fields_view_new (Session *session);
GtkWidget *files_view_new (Session *session);
GtkWidget *marks_view_new (Session *session);
