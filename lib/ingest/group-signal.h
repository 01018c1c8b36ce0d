/* Tells a signal that went to our whole process group, as Ctrl-C does, from one that was sent to us alone.
 * The kernel does not say which it was, so an idle child stands in the group and dies of the former. One
 * thread at a time uses it. */
#pragma once

#include "lib/event.h"

/* Signals this close together are one: timeout(1) sends its own to us, and then to the group. */
#define SIGNAL_ECHO_NS (NS_PER_SECOND / 10)

typedef struct GroupSignal GroupSignal;

/* NULL if there is no room for another process. */
GroupSignal *group_signal_new (void);

/* Whether the group has had SIGINT, SIGTERM or SIGHUP. It frees the witness, and takes NULL. */
bool group_signal_finish (GroupSignal *self);
