/* Writes the files of a rotation or of a ring's dumps. The period that is being recorded grows in NAME.part,
 * in our own format, until its file is whole. A file that cannot be written waits in memory and is tried
 * again. Any thread may call these. */
#pragma once

#include "lib/ingest/file-series.h"

typedef struct SeriesWriter SeriesWriter;

typedef struct
{
  /* Writes the contents of one file. Does not finish the output. */
  bool (*write) (Recording *segment, Output *output, gpointer data, GError **error);

  /* Shows a message to the user, and takes ownership of it. */
  void (*post) (char *message, gpointer data);
  void (*announce_file) (const Output *output, gpointer data);
  gpointer data;
  uint64_t max_waiting_bytes; /* beyond this, the oldest waiting files are dropped */
} SeriesSetup;

/* Takes ownership of the series. */
SeriesWriter *series_writer_new (FileSeries *series, const SeriesSetup *setup);
void series_writer_free (SeriesWriter *self);

/* Starts a new period, and chooses its file name. */
void series_writer_begin (SeriesWriter *self, Recording *period);

/* Updates the .part file and retries waiting files. Call it several times a second. */
void series_writer_update (SeriesWriter *self);

/* Writes the file of the period that has ended. If no period was begun, the file is named after the current
 * time. */
void series_writer_write (SeriesWriter *self, Recording *segment);

/* Retries the waiting files one last time, and fails if any file was lost. */
bool series_writer_finish (SeriesWriter *self, uint32_t *n_files, GError **error);
