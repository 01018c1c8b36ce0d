/* Names a series of files by adding a timestamp to one path, so that they sort in order of creation:
 * web.pprof gives web-20260301T101500.000Z.pprof. One thread at a time uses it. */
#pragma once

#include "lib/formats/format.h"

typedef struct FileSeries FileSeries;

/* Keeps the newest `n_kept` files, or all for 0. Fails if no file can be created in the directory of
 * `path`. */
FileSeries *file_series_new (const char *path, const Format *format, uint32_t n_kept, GError **error);
void file_series_free (FileSeries *self);

/* Returns an unused path that sorts after all earlier ones, even if the clock goes back. The caller frees
 * it. */
char *file_series_name_next (FileSeries *self, int64_t unix_ns);

/* Registers a file that has been written, and deletes the oldest beyond the limit. Only a file that was added
 * here and has not changed since is ever deleted. */
void file_series_add (FileSeries *self, const char *path);

/* The path and status of a file, so that it can be deleted later unless it has been changed or replaced. */
typedef struct FileMark FileMark;

/* NULL if there is no such file. file_mark_free() and file_mark_delete() accept NULL. */
FileMark *file_mark_new (const char *path);
void file_mark_free (FileMark *self);
void file_mark_delete (const FileMark *self);
