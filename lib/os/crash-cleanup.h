/* A child process that cleans up if this process dies by SIGKILL, a crash or lack of memory. Use it from one
 * thread at a time. */
#pragma once

#include <glib.h>

typedef struct CrashCleanup CrashCleanup;

/* Runs in the child, forked at crash_cleanup_start(), once the parent is dead and its files are closed. Locks
 * that other threads held at the fork stay locked, so it should do little. It is killed after a few
 * seconds. */
typedef void (*CrashCleanupFunc) (gpointer data);

/* The child keeps only the file descriptors in `fds`; negative ones are skipped. NULL if it cannot start. */
CrashCleanup *crash_cleanup_start (CrashCleanupFunc func, gpointer data, const int *fds, size_t n_fds);

/* Kills the child without running the cleanup. Takes NULL. */
void crash_cleanup_dismiss (CrashCleanup *self);
