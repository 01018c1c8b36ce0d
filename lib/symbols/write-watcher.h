/* Runs a callback soon after a file is written to, on a thread that starts with the first watch. If inotify
 * or the thread is unavailable, the callback never runs. Any thread but that one may call these. */
#pragma once

#include <glib.h>

typedef struct WriteWatcher WriteWatcher;
typedef void (*WrittenFunc) (gpointer data);

WriteWatcher *write_watcher_new (WrittenFunc func);
void write_watcher_free (WriteWatcher *self);

/* Watches the file that `fd` is open on, which the caller may then close. */
void write_watcher_add (WriteWatcher *self, int fd, gpointer data);

/* Once this returns, no callback for `data` is running or will run. */
void write_watcher_remove (WriteWatcher *self, gpointer data);
