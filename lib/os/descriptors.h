/* Counts, closes and writes to file descriptors. Any thread may call these. */
#pragma once

#include "lib/util/error.h"

/* Fails unless `n_wanted` more file descriptors can be opened now. Call it where running out would give no
 * clear error: GLib aborts when creating a main context, and a binary that cannot be opened seems missing. */
bool descriptors_check_room (int n_wanted, GError **error);

/* Closes `first` to `last`, inclusive. It is safe after a fork. */
void descriptors_close_between (int first, int last);

/* write(2) until all is written. False, with errno set, on failure. */
bool write_all (int fd, const void *bytes, size_t size);
