/* What the document's two files share. Main thread only. */
#pragma once

#include "helper/recorder-client.h"
#include "ui/session/autosave.h"
#include "ui/session/background.h"
#include "ui/session/document.h"

/* A recording and its place on disk. */
typedef struct
{
  Recording *recording;
  char *path;
  char *title; /* of a run, or of several files that were opened as one */
  const Format *format;
  bool is_saved;
  Autosave *autosave; /* while it is unsaved and has samples; else NULL */
  char *run_path;     /* the run that it was opened from, which a save removes; or NULL */
} Contents;

struct _Document
{
  GObject parent_instance;
  Collector *collector;
  RecorderClient *recorder; /* set while it does the collector's work */
  bool has_recorded_samples;
  bool is_closed;
  RecordOptions options; /* of the last start */
  Background *background;
  MachineOptions machine;
  DocumentState state;
  Contents contents;
  Contents replaced;      /* what an open puts back if it fails */
  Recording *before_file; /* the collector's, until it gets to the file that it opens */
  char *busy_path;
  Progress progress;
  guint tick_source;
};

/* One call of the collector or of a writer. */
typedef struct
{
  Document *document;
  Recording *recording; /* the one to save, or the collector's after the call */
  GStrv paths;          /* to open, or the one to write */
  const Format *format;
  Selection *selection;
  bool is_on;
  GError *error;
} DocumentJob;

/* It becomes the document's, unsaved, unless it is already. */
void document_hold_recording (Document *self, Recording *recording);
void document_set_state (Document *self, DocumentState state);

DocumentJob *document_job_new (Document *self);
void document_job_free (gpointer data);
void document_job_report_error (gpointer data);

/* After a recording or an open: downloads names where that is set up, and then becomes idle. */
void document_job_finish (DocumentJob *finished);

/* A CollectorFunc. */
void document_take_news (CollectorNews news, gpointer data);

/* Shows what the privileged recorder has sent since the last call. */
void document_follow_recorder (Document *self);
