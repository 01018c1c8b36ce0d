/* Memory files (memfd) shared with untrusted programs. Any thread may call these. */
#pragma once

#include <stddef.h>

/* A file of zeros that nobody can shrink, so a mapping of it never faults. -1 where the kernel has no
 * such files, as before Linux 3.17. */
int shared_file_new (const char *name, size_t size);

/* Reopens the file, with its own offset and locks. -1 without /proc. */
int shared_file_reopen (int fd);
