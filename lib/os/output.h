/* A buffered byte stream to a file, a descriptor or memory. Use it from one thread.
 *
 * The first failure is kept and later writes do nothing: a writer checks nothing, and whoever opened
 * the output learns of it from output_flush() or output_finish(). New files are private to their
 * owner, who under sudo is the invoking user; lib/os/output-path.h says which links are followed. A path of
 * "-" is standard output; a device or a FIFO is written as it is. */
#pragma once

#include "lib/util/progress.h"

typedef struct Output Output;

/* Writes beside `path` and takes its place in output_finish(), so that a failure, or freeing the
 * output unfinished, leaves an existing file whole. `progress` may be NULL; it can cancel. */
Output *output_replace (const char *path, Progress *progress, GError **error);

/* For a file that must be readable while it grows. It takes the place of `path` at the first flush, and the
 * file that is there now is kept as PATH.old. It takes another name rather than touch a file that is still
 * being written or has come since. If it is removed meanwhile, output_finish() writes it again. */
Output *output_stream (const char *path, GError **error);

/* For a stream whose first write is far off: leaves no empty file on disk meanwhile, for a kill to strand. */
void output_postpone (Output *self);

/* As output_replace(), but where `path` is taken by then, the file gets another name. */
Output *output_create (const char *path, GError **error);

/* Appends to `bytes` at each flush. The array outlives the output. */
Output *output_new_for_bytes (GByteArray *bytes);
void output_free (Output *self);

void output_write (Output *self, const void *bytes, size_t size);
void output_puts (Output *self, const char *text);
void output_printf (Output *self, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* The number of bytes given so far. */
uint64_t output_tell (const Output *self);

/* Whether a reader is at the other end, who may go away. */
bool output_is_pipe (const Output *self);

/* Fails as a write would if that reader has gone, but writes nothing. */
bool output_check_reader (const Output *self, GError **error);

/* Tells whoever watches the output how far its writer is, in any unit. */
void output_set_progress (const Output *self, uint64_t done, uint64_t total);

/* The condition of a writer's main loop: whether row `index` exists and is worth writing. It reports the
 * progress too. */
bool output_wants_row (const Output *self, uint64_t index, uint64_t n_rows);

/* Whether further writing is in vain, for long loops. */
bool output_has_failed (const Output *self);

bool output_flush (Output *self, GError **error);
bool output_finish (Output *self, GError **error);

/* For a file that took every write but failed in output_finish(): finishes the new file `to` as its copy. */
bool output_salvage (const Output *self, Output *to);

/* For a file, the path that it has been given; else "standard output". */
const char *output_get_name (const Output *self);

/* Deletes the file, unless another has taken its name. Takes NULL. */
void output_remove (const Output *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Output, output_free)
