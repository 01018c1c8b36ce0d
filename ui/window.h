/* The program's window, around one document. Main thread only. */
#pragma once

#include "ui/session/session.h"

#define WINDOW_TYPE (window_get_type ())
G_DECLARE_FINAL_TYPE (ProfileWindow, window, STASHPROF, WINDOW, GtkApplicationWindow)

/* Not yet shown. `options` fill the form for recording. Both they and `application` may be NULL. */
ProfileWindow *window_new (GtkApplication *application, Document *document, const RecordOptions *options);

Session *window_get_session (ProfileWindow *self);

/* Destroys it once its collector has stopped. Without `asks`, which is for a signal, a command that got the
 * signal too is waited for, and an unsaved recording stays among the runs. */
void window_close (ProfileWindow *self, bool asks);

/* As document_abandon(). It does not touch the display. */
void window_abandon (ProfileWindow *self);
