/* Window settings and recent files, stored in $XDG_CONFIG_HOME/stashprof/window.ini. Every call reads the
 * file, so that windows and processes see each other's changes. A missing or invalid file gives the defaults.
 * Under sudo the invoking user's file is used. Main thread only. */
#pragma once

#include <glib.h>

/* `fallback` if the key is not set or lies outside 0 to `max`. */
int preferences_get (const char *key, int fallback, int max);
void preferences_set (const char *key, int value);

/* Newest first, and never NULL. The caller frees the list. */
GStrv preferences_get_recent_files (void);
void preferences_add_recent_file (const char *path);
