/* An ordinary user's end of the privileged recorder: has pkexec start it, gives it orders, and reads its
 * stream into recordings. One thread makes it, orders and frees it, while another reads. */
#pragma once

#include "helper/request.h"
#include "lib/model/recording.h"

typedef struct RecorderClient RecorderClient;

/* Returns at once. The recorder is ended when the calling thread is, so that should be the main one.
 * `machine` outlives the result. */
RecorderClient *
recorder_client_new (const RecordOptions *options, const MachineOptions *machine, GError **error);

/* Not while it reads. It stops the recorder and waits for that. */
void recorder_client_free (RecorderClient *self);

/* Does not wait. A stop also withdraws the question for a password. */
void recorder_client_order (RecorderClient *self, Order order);

/* Waits for polkit's answer and reads to the recorder's end. Fails with STASHPROF_ERROR_PERMISSION if, and
 * only if, polkit did not start it. What was read before a failure stays. */
bool recorder_client_read (RecorderClient *self, GError **error);

/* A new reference to what is being read, which is another after each reset; NULL until the recorder runs.
 * Any thread may call it. */
Recording *recorder_client_get_recording (RecorderClient *self);

/* After the reading: the binaries of the last recording, as far as the user's own rights reach. Borrowed;
 * NULL if nothing was read. */
RunState *recorder_client_get_run_state (const RecorderClient *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (RecorderClient, recorder_client_free)
