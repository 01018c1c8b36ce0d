/* What every view of the window shares: the selection, the profile that answers it, the chosen
 * function and the search. Views change it and follow its signals, and never talk to each other.
 * Main thread only; profiles are made on another.
 *
 * Signals, none with arguments:
 *   recording-changed  another recording is shown: every id of the old one is void
 *   selection-changed  at once; the profile follows
 *   profile-changed    a new profile is ready, several times a second while recording
 *   function-changed
 *   search-changed     the text or the matches
 */
#pragma once

#include <gtk/gtk.h>

#include "lib/analysis/search.h"
#include "ui/session/document.h"
#include "ui/session/history.h"

#define SESSION_TYPE (session_get_type ())
G_DECLARE_FINAL_TYPE (Session, session, STASHPROF, SESSION, GObject)

Session *session_new (Document *document);

/* Never NULL; borrowed until the next profile-changed. */
Profile *session_get_profile (Session *self);

/* Whether the recording is still growing. */
bool session_is_live (Session *self);

/* The selection is copied. */
const Selection *session_get_selection (Session *self);
void session_set_selection (Session *self, const Selection *selection);

/* Adds a transform to the selection. `name` and `function` are as for selection_add_transform(). */
void session_add_transform (Session *self, TransformType type, const char *name, FunctionId function);

/* Undo and redo, over every change of the selection. */
bool session_can_step_selection (Session *self, StepDirection direction);
void session_step_selection (Session *self, StepDirection direction);

/* Above 0, each profile is of the recording's last `span_ns`, and its own selection has that range.
 * Setting a selection with a range puts it back to 0. */
int64_t session_get_recent_span (Session *self);
void session_set_recent_span (Session *self, int64_t span_ns);

/* FUNCTION_ID_EVERYTHING at first. Setting it is a step that Back undoes. It returns to
 * FUNCTION_ID_EVERYTHING when a transform or another kind leaves it nothing. */
FunctionId session_get_function (Session *self);
void session_set_function (Session *self, FunctionId function);
bool session_can_step_function (Session *self, StepDirection direction);
void session_step_function (Session *self, StepDirection direction);

/* The matches in the present profile, borrowed until the next search-changed; NULL while the search
 * text is empty. */
Search *session_get_search (Session *self);
void session_set_search_text (Session *self, const char *text);

/* For opening a second file as the first was opened. */
const MachineOptions *session_get_machine_options (Session *self);

/* Whether a kind was chosen, or a transform added or removed, between two profiles. */
bool profiles_differ_in_shape (const Profile *before, const Profile *after);
