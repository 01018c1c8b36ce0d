/* Distinguishes a signal sent to our whole process group, such as Ctrl-C, from one sent to us alone. The
 * kernel does not report which it was, so an idle child stays in the group, and only a group signal kills it.
 * One thread at a time uses it. */
#pragma once

#include "lib/event.h"

/* Signals this close together count as one: timeout(1) signals us first, and then the group. */
#define SIGNAL_ECHO_NS (NS_PER_SECOND / 10)

typedef struct GroupSignal GroupSignal;

/* NULL if the child cannot be started. */
GroupSignal *group_signal_new (void);

/* Returns whether the group got SIGINT, SIGTERM or SIGHUP. Ends the child and frees `self`. Accepts NULL. */
bool group_signal_finish (GroupSignal *self);
