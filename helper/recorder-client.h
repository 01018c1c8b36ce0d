/* The unprivileged client of the root recorder: starts it with pkexec, sends it orders, and reads its stream
 * into recordings. One thread creates it, sends orders and frees it, while another reads. */
#pragma once

#include "helper/request.h"
#include "lib/model/recording.h"

typedef struct RecorderClient RecorderClient;

/* Does not block. The recorder is killed when the calling thread exits, so call it from the main thread.
 * `machine` must outlive the client. */
RecorderClient *
recorder_client_new (const RecordOptions *options, const MachineOptions *machine, GError **error);

/* Stops the recorder and waits for it to exit. Do not call it during recorder_client_read(). */
void recorder_client_free (RecorderClient *self);

/* Does not block. ORDER_STOP also cancels the password prompt. */
void recorder_client_order (RecorderClient *self, Order order);

/* Waits for polkit's answer and reads until the recorder exits. Fails with STASHPROF_ERROR_PERMISSION if, and
 * only if, polkit did not start it. Data read before a failure is kept. */
bool recorder_client_read (RecorderClient *self, GError **error);

/* A new reference to the current recording, which each reset replaces; NULL until the recorder runs. Any
 * thread may call it. */
Recording *recorder_client_get_recording (RecorderClient *self);

/* After recorder_client_read(): the last recording's binaries, as far as the user may read them. Borrowed;
 * NULL if nothing was read. */
RunState *recorder_client_get_run_state (const RecorderClient *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (RecorderClient, recorder_client_free)
