/* Files in memory that we share with programs that we do not trust. Any thread may call it. */
#pragma once

#include <stddef.h>

/* A file of zeros that nobody can shrink, so a mapping of it never faults. -1 where the kernel has no
 * such files, as before Linux 3.17. */
int shared_file_new (const char *name, size_t size);

/* Opens it again, with an offset and locks of its own. -1 without /proc. */
int shared_file_reopen (int fd);
