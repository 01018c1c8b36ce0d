/* Opens files whose paths come from other processes and from profiles. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Tells whether a file is still the same, with the same contents. */
typedef struct
{
  uint64_t device;
  uint64_t inode;
  uint64_t size;
  int64_t modified_ns;
} FileStamp;

/* Zeros on failure. */
FileStamp file_stamp_of (int fd);
bool file_stamp_equal (const FileStamp *a, const FileStamp *b);

/* A descriptor for reading, with `flags` added, or -1. It never waits, and opens nothing but a regular
 * file with a size: opening a FIFO, a device or a file of /proc may block, or do something. */
int file_open_regular (const char *path, int flags);

/* Where `path` leads for a process whose root directory is `root`: neither ".." nor a symbolic link
 * leaves it. With no `root`, a copy of `path`. NULL for a loop of links or a path that is too long.
 * The caller frees it. */
char *file_resolve_in_root (const char *root, const char *path);

/* The directory in /proc that shows the files of a process: another thread's once the main thread has
 * ended. NULL if the process is gone or closed to us. The caller frees it. */
char *file_find_process_dir (int32_t pid);
