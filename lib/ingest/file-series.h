/* Files named after one path and a time each, so that they sort in the order of their making:
 * web.pprof gives web-20260301T101500.000Z.pprof. One thread at a time uses it. */
#pragma once

#include "lib/formats/format.h"

typedef struct FileSeries FileSeries;

/* It keeps the newest `n_kept` files, or all for 0. It fails if no file can be made beside `path`. */
FileSeries *file_series_new (const char *path, const Format *format, uint32_t n_kept, GError **error);
void file_series_free (FileSeries *self);

/* A path that is free and sorts after those before, whatever the clock does. The caller frees it. */
char *file_series_name_next (FileSeries *self, int64_t unix_ns);

/* Says that the file has been written, and deletes the oldest beyond the limit. Only a file that was added
 * here and has not changed since is ever deleted. */
void file_series_add (FileSeries *self, const char *path);

/* A file as it is now, so that it can be deleted later unless it has been changed or replaced. */
typedef struct FileMark FileMark;

/* NULL if there is no such file. The other two take that. */
FileMark *file_mark_new (const char *path);
void file_mark_free (FileMark *self);
void file_mark_delete (const FileMark *self);
