/* Turns the pauses of a live recording into marks. The thread that controls the collector begins and ends
 * them, and the thread that fills the recording adds the marks. */
#pragma once

#include <stdatomic.h>

#include "lib/model/recording.h"

typedef struct
{
  _Atomic int64_t start_ns; /* of the current pause, or 0 */
  GAsyncQueue *ended;       /* of Mark: those that are not in a recording yet */
} Pauses;

void pauses_init (Pauses *self);
void pauses_clear (Pauses *self);

/* Beginning while paused, or ending while not paused, does nothing. */
void pauses_begin (Pauses *self, int64_t time_ns);
void pauses_end (Pauses *self, int64_t time_ns);

/* Adds a mark for each pause that has ended, less any part before the start of the recording. */
void pauses_add_marks (Pauses *self, Recording *recording);

/* Call it after the last event. Ends the current pause at the end of the recording, and adds the marks. */
void pauses_finish (Pauses *self, Recording *recording);
