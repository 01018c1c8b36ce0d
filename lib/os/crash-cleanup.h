/* A process that cleans up after us if we end without a chance to: by SIGKILL, in a crash, or for lack of
 * memory. Use one from one thread at a time. */
#pragma once

#include <glib.h>

typedef struct CrashCleanup CrashCleanup;

/* Runs once we are gone and our files are closed, in a copy of our memory as it was at crash_cleanup_start().
 * A lock that another thread held then stays locked, so it should do little. It gets a few seconds. */
typedef void (*CrashCleanupFunc) (gpointer data);

/* The process keeps only the given descriptors; those below 0 are passed over. NULL if there is no room for
 * another process. */
CrashCleanup *crash_cleanup_start (CrashCleanupFunc func, gpointer data, const int *fds, size_t n_fds);

/* Ends it before it has done anything. Takes NULL. */
void crash_cleanup_dismiss (CrashCleanup *self);
