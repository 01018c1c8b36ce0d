/* Asks for room where running out of descriptors would give no error: GLib aborts when it gets none for a
 * main context, and a binary that cannot be opened passes for missing. Any thread may call it. */
#pragma once

#include "lib/util/error.h"

/* How many may be open at once. */
int descriptors_get_limit (void);

/* Fails unless so many more can be opened now. It opens none itself. */
bool descriptors_check_room (int n_wanted, GError **error);

/* Closes those from `first` to `last`. It is safe after a fork. */
void descriptors_close_between (int first, int last);
