/* The bar that shows how the profile is narrowed and reshaped: its time range, thread filters and
 * transforms, each with a way to take it off. It hides while there are none. Main thread only. */
#pragma once

#include "ui/session/session.h"

#define BREADCRUMBS_TYPE (breadcrumbs_get_type ())
G_DECLARE_FINAL_TYPE (Breadcrumbs, breadcrumbs, STASHPROF, BREADCRUMBS, GtkBox)

/* `session` must stay alive until the widget is destroyed. */
GtkWidget *breadcrumbs_new (Session *session);
