/* Maps one process's file descriptors to files, as of the latest event. The working directory is AT_FDCWD. A
 * descriptor is forgotten as soon as a call that may close it begins, so a name may be missing but is never
 * that of another file. Use it from one thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct FileTable FileTable;

/* One opening of a file, shared by all copies of its descriptor. The events lag behind /proc, so a name from
 * there is withdrawn if they show that the descriptor changed before it was read. */
typedef struct OpenFile
{
  char *name;                 /* as /proc had it, or NULL */
  int64_t seen_ns;            /* when `name` was read */
  char *given;                /* as it was given to the call, or NULL */
  struct OpenFile *directory; /* that a relative `given` starts from, or NULL */
} OpenFile;

OpenFile *open_file_new (void);
OpenFile *open_file_ref (OpenFile *self);

/* These three take NULL. */
void open_file_unref (OpenFile *self);

/* The time that the events must reach before the path is certain. */
int64_t open_file_get_due_ns (const OpenFile *self);

/* The best name at `now_ns`, or NULL. The caller frees it. */
char *open_file_get_path (const OpenFile *self, int64_t now_ns);

/* `*now_ns` is the time of the latest event, and outlives the table. */
FileTable *file_table_new (const int64_t *now_ns);
void file_table_free (FileTable *self);

/* For a child, with the descriptors that were there when the fork began. */
FileTable *file_table_fork (const FileTable *self, int64_t began_ns);

/* Empties the table for good. For a table that not all threads share, that another process shares, or whose
 * descriptors are closed without a traced call. */
void file_table_give_up (FileTable *self);

/* A new reference to the file, which is a nameless one if the descriptor is new to the table. */
OpenFile *file_table_get (FileTable *self, int32_t fd);
void file_table_set (FileTable *self, int32_t fd, OpenFile *file);
void file_table_forget (FileTable *self, int32_t first_fd, int32_t last_fd);

/* At the end of a close: forgets the descriptor, unless a call has made it anew since. */
void file_table_confirm_close (FileTable *self, int32_t fd);

/* Reads the name of `fd` from /proc: once, and only if the table has it without one. */
void file_table_look_up (FileTable *self, int32_t pid, int32_t tid, int32_t fd);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (OpenFile, open_file_unref)
