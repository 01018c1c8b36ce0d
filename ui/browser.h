/* The body of the window while it has samples: the timeline, the bar that picks a page, a kind and a
 * search, the trail, and the pages, of which the three panes are the first. Main thread only. */
#pragma once

#include "ui/session/session.h"

#define BROWSER_TYPE (browser_get_type ())
G_DECLARE_FINAL_TYPE (Browser, browser, STASHPROF, BROWSER, GtkBox)

/* `session` must stay alive until the widget is destroyed. */
Browser *browser_new (Session *session);

/* Counted from 0. */
void browser_show_page (Browser *self, guint position);

/* Gives the keyboard to the page, or to the search. */
void browser_focus_page (Browser *self);
void browser_focus_search (Browser *self);

/* Asks for a file to compare the profile with. */
void browser_compare (Browser *self);

/* Keeps the positions of its dividers for the next window. */
void browser_remember_layout (Browser *self);
