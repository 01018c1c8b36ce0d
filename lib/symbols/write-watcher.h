/* Calls a function soon after a file was written to, on a thread of its own that starts with the first
 * file. Where inotify or the thread cannot be had, no call comes. Any thread but that one may use it. */
#pragma once

#include <glib.h>

typedef struct WriteWatcher WriteWatcher;
typedef void (*WrittenFunc) (gpointer data);

WriteWatcher *write_watcher_new (WrittenFunc func);
void write_watcher_free (WriteWatcher *self);

/* Watches the file that `fd` is open on, which the caller may then close. */
void write_watcher_add (WriteWatcher *self, int fd, gpointer data);

/* After this, no call with `data` is under way or will come. */
void write_watcher_remove (WriteWatcher *self, gpointer data);
