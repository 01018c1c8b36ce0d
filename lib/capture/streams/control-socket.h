/* Our end of SYSPROF_CONTROL_FD. Each thread of each program that has inherited the other end asks here for
 * a ring, and waits for the answer. Use it from one thread at a time. */
#pragma once

#include "lib/capture/streams/muxer.h"

typedef struct ControlSocket ControlSocket;

/* `*their_fd` is the caller's to hand on and close. NULL on failure. */
ControlSocket *control_socket_new (Producer *producer, int *their_fd);

/* Threads that wait, or ask later, go on without a ring. Takes NULL. */
void control_socket_free (ControlSocket *self);

/* Readable when a thread asks; -1 once none can. */
int control_socket_get_fd (const ControlSocket *self);

/* Answers, and queues what the rings hold. */
void control_socket_drain (ControlSocket *self);
