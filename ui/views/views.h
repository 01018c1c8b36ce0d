/* The views of the window besides the three panes. Each follows a Session, keeps a reference to it,
 * does no work while it is not mapped, and is returned floating and shown. Main thread only. */
#pragma once

#include "ui/session/session.h"

typedef struct
{
  const char *name;  /* for the stack */
  const char *title; /* for people */
  GtkWidget *(*create) (Session *session);
} ViewPage;

/* The name of the page that compare_view_open() takes. */
#define VIEW_PAGE_COMPARE "compare"

/* The pages that follow the three panes, in order. Some are hidden while they have nothing to show. */
const ViewPage *views_get_pages (size_t *n_pages);

GtkWidget *source_view_new (Session *session);
GtkWidget *compare_view_new (Session *session);
GtkWidget *summary_view_new (Session *session);
GtkWidget *fields_view_new (Session *session);
GtkWidget *files_view_new (Session *session);
GtkWidget *marks_view_new (Session *session);

/* Goes above the pages. It hides itself, whatever gtk_widget_show_all() says, while the recording has
 * no times, and asks for the height that its tracks need, up to a few rows. */
GtkWidget *timeline_new (Session *session);

/* Reads `path` off the main loop, as the "before" that the shown profile is compared with; NULL asks
 * the user for a file. Progress and errors appear in the page. */
void compare_view_open (GtkWidget *page, const char *path);
