/* The inside of a Document: what it holds, and the jobs that change that. The verbs in document-files.c and
 * document-recording.c build on it. Main thread only. */
#pragma once

#include "collector.h"
#include "helper/recorder-client.h"
#include "lib/ingest/file-reader.h"
#include "ui/session/autosave.h"
#include "ui/session/background.h"
#include "ui/session/document.h"

/* A recording and its place on disk. */
typedef struct
{
  Recording *recording;
  RunState *run; /* its binaries and symbols, once it is complete; or NULL */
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
  RecorderClient *recorder;        /* set while it does the collector's work */
  FileReader *reader;              /* set while files are opened */
  void (*follow) (Document *self); /* on each tick, shows what one of those two has read; or NULL */
  bool has_recorded_samples;
  bool is_closed;
  RecordOptions options; /* of the last start */
  Background *background;
  MachineOptions machine;
  DocumentState state;
  Contents contents;
  Contents replaced; /* what an open puts back if it fails */
  char *busy_path;
  Progress progress;
  guint tick_source;
};

/* One call of the collector, a reader or a writer. */
typedef struct
{
  Document *document;
  Recording *recording; /* the one to work on, or the result */
  RunState *run;        /* of that recording, or NULL */
  GStrv paths;          /* to open, or the one to write */
  const Format *format;
  Selection *selection;
  bool is_on;
  GError *error;
} DocumentJob;

/* Deletes the autosaved file too: the user has agreed to whatever replaces an unsaved recording. */
void contents_clear (Contents *contents);

/* Whether it has samples or marks. */
bool recording_has_content (const Recording *recording);

/* It becomes the document's, unsaved, unless it is already. */
void document_hold_recording (Document *self, Recording *recording);
void document_set_state (Document *self, DocumentState state);

DocumentJob *document_job_new (Document *self);
void document_job_free (gpointer data);
void document_job_report_error (gpointer data);

/* Reports the error too. */
void document_job_become_idle (gpointer data);

/* Begins work that shows its progress and can be cancelled. */
void
document_run_with_progress (Document *self, DocumentState state, const JobClass *class, DocumentJob *job);

/* After a stop or an open: keeps the run state, downloads names where that is set up, and becomes idle. */
void document_job_finish (gpointer data);
