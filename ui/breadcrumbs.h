/* The bar that lists the selection's time range, thread filters and transforms, each as a button that removes
 * it. Hidden while there are none. Main thread only. */
#pragma once

#include "ui/session/session.h"

#define BREADCRUMBS_TYPE (breadcrumbs_get_type ())
G_DECLARE_FINAL_TYPE (Breadcrumbs, breadcrumbs, STASHPROF, BREADCRUMBS, GtkBox)

/* `session` must stay alive until the widget is destroyed. */
GtkWidget *breadcrumbs_new (Session *session);
