/* Reads files of any format into a recording, names its frames, and merges several files into one.
 * One thread at a time calls it. Reading waits, so it belongs on another thread than a window's main loop. */
#pragma once

#include "lib/formats/format.h"
#include "lib/model/run-state.h"

typedef struct FileReader FileReader;

/* `machine` outlives it, and may be NULL. */
FileReader *file_reader_new (const MachineOptions *machine);

/* Recordings and run states live on. */
void file_reader_free (FileReader *self);

/* Reads a file ("-" for standard input) into a new recording, and waits for the end of the file and for the
 * names. After a failure or a cancel the recording holds what was read, unless that took too much memory. */
bool file_reader_open (FileReader *self, const char *path, Progress *progress, GError **error);

/* The same from a stream of the caller's. */
bool file_reader_read (FileReader *self, Input *input, Progress *progress, GError **error);

/* Opens one or more files, up to a NULL. Each is the recording while it is read, and at the end their merge
 * is, in our own format. `hosts` may be NULL; else it has, for each path, NULL or the name of its machine. */
bool file_reader_open_many (
    FileReader *self, const char *const *paths, const char *const *hosts, Progress *progress, GError **error);

/* A new reference to the recording, which grows while it is read; never NULL. Any thread may call it. */
Recording *file_reader_get_recording (FileReader *self);

/* After reading. Both are borrowed, and may be NULL after a failure. */
const Format *file_reader_get_format (const FileReader *self);
RunState *file_reader_get_run_state (const FileReader *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (FileReader, file_reader_free)
