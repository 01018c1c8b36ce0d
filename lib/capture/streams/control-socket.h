/* Our end of SYSPROF_CONTROL_FD. Each thread of a program that inherited the other end requests a ring buffer
 * here, and blocks until the reply. Use it from one thread at a time. */
#pragma once

#include "lib/capture/streams/muxer.h"

typedef struct ControlSocket ControlSocket;

/* The caller passes on and closes `*their_fd`. NULL on failure. */
ControlSocket *control_socket_new (Producer *producer, int *their_fd);

/* Threads with pending or later requests continue without a ring. Accepts NULL. */
void control_socket_free (ControlSocket *self);

/* Readable when there is a request; -1 once the socket is closed. */
int control_socket_get_fd (const ControlSocket *self);

/* Replies to pending requests, and queues the frames in the rings. */
void control_socket_drain (ControlSocket *self);

bool control_socket_has_rings (const ControlSocket *self);
