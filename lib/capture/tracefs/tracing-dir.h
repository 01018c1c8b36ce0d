/* A tracefs or debugfs directory, or an imitation of one, and its control files. Use it from one thread at a
 * time. */
#pragma once

#include "lib/util/error.h"

typedef struct
{
  int fd;
  char *path; /* for messages */
  bool was_unmounted;
  bool is_stand_in; /* it is on another file system than the kernel's tracefs or debugfs */
} TracingDir;

/* Opens `path`, or for NULL the kernel's tracing directory. If that is not mounted, it is mounted just long
 * enough to open it, so that a crash later leaves no mount behind. */
TracingDir *tracing_dir_open (const char *path, GError **error);
TracingDir *tracing_dir_open_below (const TracingDir *self, const char *name, GError **error);
void tracing_dir_free (TracingDir *self);

/* Whether this kernel has tracefs, which came with Linux 4.1. */
bool kernel_has_tracefs (void);

bool tracing_dir_has (const TracingDir *self, const char *name);

/* Never creates the file. Returns a descriptor, or -1. */
int tracing_dir_open_file (const TracingDir *self, const char *name, int flags, GError **error);

/* Fails as a write to the file would, without writing. */
bool tracing_dir_check_writable (const TracingDir *self, const char *name, GError **error);

/* The text without white space around it. The caller frees it. */
char *tracing_dir_read (const TracingDir *self, const char *name, GError **error);

/* Writes `text` with a single write(), as control files require. */
bool tracing_dir_write (const TracingDir *self, const char *name, const char *text, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (TracingDir, tracing_dir_free)
