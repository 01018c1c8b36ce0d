/* The options and files of a command that reads profiles. Main thread only. */
#pragma once

#include "lib/formats/format.h"
#include "lib/ingest/options.h"

typedef struct
{
  MachineOptions machine;
  Selection *selection;
  char *host; /* from --host, or NULL */
  GStrv files;
} Reading;

typedef struct
{
  const char *usage; /* after the command's name: "FILE" */
  const char *summary;
  const GOptionEntry *entries; /* the command's own */
  uint32_t n_files;            /* 0 for one or more */
} ReadingSyntax;

/* Parses the command's own options and those for finding names, selecting and transforming.
 * `self` starts zeroed. */
bool reading_parse (Reading *self, const ReadingSyntax *syntax, GStrv arguments, GError **error);
void reading_clear (Reading *self);

/* Opens one of the files, prints its notes, and fails if the selection does not fit it. `format` may be NULL.
 * The caller unrefs the recording. */
Recording *reading_open (const Reading *self, uint32_t index, const Format **format, GError **error);

/* Like reading_open(), but merges all the files. `hosts` is as for file_reader_open_many(). */
Recording *reading_open_all (const Reading *self, const char *const *hosts, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Reading, reading_clear)
