/* Maps one process's file descriptors to files, as of the latest event. The working directory is AT_FDCWD. A
 * descriptor is forgotten as soon as a call that may close it begins, so a name may be missing but is never
 * that of another file. Use it from one thread. */
#pragma once

#include "lib/capture/tracers/fd-lookups.h"

typedef struct FileTable FileTable;

/* One opening of a file, shared by all copies of its descriptor. */
typedef struct OpenFile
{
  char *name;                 /* as /proc has it, or NULL */
  char *given;                /* as it was given to open(), or NULL */
  struct OpenFile *directory; /* that a relative `given` starts from, or NULL */
  int64_t due_ns;             /* a better name may come until then */
} OpenFile;

OpenFile *open_file_new (void);
OpenFile *open_file_ref (OpenFile *self);
void open_file_unref (OpenFile *self);

/* The best name so far, or NULL. The caller frees it. */
char *open_file_get_path (const OpenFile *self);

/* Lookups that began before `time_ns` are ignored. */
FileTable *file_table_new (int64_t time_ns);
void file_table_free (FileTable *self);

/* For a child, with the descriptors that were there when the fork began. */
FileTable *file_table_fork (const FileTable *self, int64_t began_ns, int64_t time_ns);

/* Empties the table for good. For a table that not all threads share, that another process shares, or whose
 * descriptors are closed without a traced call. */
void file_table_give_up (FileTable *self);

/* A new reference to the file, which is a nameless one if the descriptor is new to the table. */
OpenFile *file_table_get (FileTable *self, int32_t fd, int64_t time_ns);
void file_table_set (FileTable *self, int32_t fd, OpenFile *file, int64_t time_ns);
void file_table_forget (FileTable *self, int32_t first_fd, int32_t last_fd, int64_t time_ns);

/* At the end of a close: forgets the descriptor, unless a call has made it anew since. */
void file_table_confirm_close (FileTable *self, int32_t fd, int64_t time_ns);

/* Whether to look up `fd`: true once, and only if it still refers to `file`. */
bool file_table_claim_look (FileTable *self, int32_t fd, const OpenFile *file);

/* Takes the lookup's name if the descriptor has not changed since the lookup began. */
void file_table_believe (FileTable *self, FdLookup *lookup);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (OpenFile, open_file_unref)
