/* A command to profile: a child that waits before its exec, so that sampling can be set up for its pid
 * first. One thread at a time uses it. */
#pragma once

#include <stdint.h>

#include "lib/capture/feed.h"
#include "lib/ingest/options.h"

typedef struct Launch Launch;

/* For the options' command. Under sudo it runs as the invoking user, unless they say otherwise. NULL if the
 * program is not on PATH or the fork fails. */
Launch *launch_new (const RecordOptions *options, const Inheritance *inheritance, GError **error);

/* Whom the command would run as. */
uid_t launch_choose_uid (const RecordOptions *options);

/* Ends the child first, as launch_end() does. */
void launch_free (Launch *self);

int32_t launch_get_pid (const Launch *self);

/* Lets it exec, and fails if that fails. */
bool launch_release (Launch *self, GError **error);

bool launch_has_exited (Launch *self);

/* After a SIGINT, SIGTERM or SIGHUP: whether the child got it too, as it does Ctrl-C. Only the first call can
 * say yes. Another thread may call launch_has_exited() meanwhile. */
bool launch_shares_signal (Launch *self);

/* Whether it got such a signal before the first call of this function or the one above. */
bool launch_was_interrupted (Launch *self);

/* Sends SIGTERM to a child that still runs and waits a few seconds. False if it outlives that: it is
 * never killed outright, since it may have work to save. */
bool launch_end (Launch *self);

/* As a shell gives it; 0 while it runs, and if our SIGTERM ended it. */
int launch_get_status (const Launch *self);
