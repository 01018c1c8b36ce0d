/* The context menu of a function, the same in every view: go to it, transform the profile, copy.
 * Main thread only. */
#pragma once

#include "ui/session/session.h"

/* For a view that adds items of its own or places the menu. It is attached to `widget`, and destroys
 * itself once it has been shown and closed. */
GtkMenu *function_menu_new (Session *session, FunctionId function, GtkWidget *widget);

/* Shows it at the pointer, or over `widget` if `event` is NULL. */
void function_menu_popup (Session *session, FunctionId function, GtkWidget *widget, const GdkEvent *event);

/* A transform for people, as the menu and the trail word it. The caller frees it. */
char *transform_describe (TransformType type, const char *name);
