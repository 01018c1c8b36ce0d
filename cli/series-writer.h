/* Writes the files of a rotation or of a ring's dumps. The period that is being recorded grows in NAME.part,
 * in our own format, until its file is whole. A file that cannot be written waits in memory and is tried
 * again. Any thread may call these. */
#pragma once

#include "lib/ingest/file-series.h"

typedef struct SeriesWriter SeriesWriter;

typedef struct
{
  /* Writes what a file is to hold. It does not finish the output. */
  bool (*write) (Recording *segment, Output *output, gpointer data, GError **error);

  /* Takes a line for the user. */
  void (*post) (char *message, gpointer data);
  void (*announce_file) (const Output *output, gpointer data);
  gpointer data;
  uint64_t max_waiting_bytes; /* beyond which the oldest files that wait are given up */
} SeriesSetup;

/* Takes the series. */
SeriesWriter *series_writer_new (FileSeries *series, const SeriesSetup *setup);
void series_writer_free (SeriesWriter *self);

/* Names the period that is being recorded from now on. */
void series_writer_begin (SeriesWriter *self, Recording *period);

/* Call it several times a second. */
void series_writer_update (SeriesWriter *self);

/* Writes the file of the period that has ended, or if none had begun, one named after the present time. */
void series_writer_write (SeriesWriter *self, Recording *segment);

/* Tries the files that wait for the last time, and fails if any was lost. */
bool series_writer_finish (SeriesWriter *self, uint32_t *n_files, GError **error);
