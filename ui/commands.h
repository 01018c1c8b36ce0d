/* What the user asks of a window's document, with all that must come first: the question before
 * samples are discarded, stopping what runs, choosing a file and saving to it. No call waits; a command
 * replaces one that is still under way. Main thread only. */
#pragma once

#include <gtk/gtk.h>

#include "ui/session/document.h"

typedef struct Commands Commands;

typedef enum
{
  CLOSE_ASKING,        /* whether to save or discard the recording */
  CLOSE_AT_ONCE,       /* an unsaved recording stays among the runs */
  CLOSE_AFTER_COMMAND, /* the same, once the recorded command has ended by itself */
} CloseMode;

/* Both outlive the result. */
Commands *commands_new (GtkWindow *window, Document *document);
void commands_free (Commands *self);

void commands_start (Commands *self, const RecordOptions *options);
void commands_reset (Commands *self);

/* After a start that was refused, for which the user has agreed to discard what there is. */
void commands_start_own_programs (Commands *self);

/* Opens one or more files as one. NULL asks the user for them. */
void commands_open (Commands *self, const char *const *paths);

/* These three stop a recording first. Export writes only the selected part. */
void commands_save (Commands *self);
void commands_save_as (Commands *self);
void commands_export (Commands *self, const Selection *selection);

/* Destroys the window once the document is idle. */
void commands_close (Commands *self, CloseMode mode);
