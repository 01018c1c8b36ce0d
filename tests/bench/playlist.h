/* The records of a perf.data, in time order, for a model to play. Use it from one thread. */
#pragma once

#include "lib/formats/perf/record.h"

typedef struct
{
  int64_t time_ns;
  PerfRecord record; /* its header lies before its body; a sample's pid, tid and time follow its first word */
} Played;

typedef struct
{
  PerfAttr attr;
  PerfAttr sample_attr; /* the layout of the samples */
  GArray *items;        /* of Played: samples, maps, names, forks and exits */
  GMappedFile *file;
  GStringChunk *made; /* the bytes of records that are not in the file */
} Playlist;

/* NULL unless the file was recorded on this machine, with one event. */
Playlist *playlist_new (const char *path);
void playlist_free (Playlist *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Playlist, playlist_free)
