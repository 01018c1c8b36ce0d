/* Opens files whose paths come from other processes and from profiles. Any thread may call these. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Identifies a file and its version, to detect replacement or modification. */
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

/* Opens `path` for reading with the extra `flags`, or returns -1. It opens only non-empty regular files:
 * opening a FIFO, a device or a file in /proc may block or have side effects. */
int file_open_regular (const char *path, int flags);

/* Resolves `path` as a process whose root directory is `root` would: neither ".." nor a symbolic link can
 * escape it. If `root` is NULL, copies `path`. NULL for a symlink loop or a path that is too long. The caller
 * frees it. */
char *file_resolve_in_root (const char *root, const char *path);

/* The /proc directory through which a process's files can be reached: another thread's if the main thread has
 * exited. NULL if the process is gone or access is denied. The caller frees it. */
char *file_find_process_dir (int32_t pid);
