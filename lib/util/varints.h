/* Reads a column of numbers in far less time than cursor_varint() takes for each. Any thread may call it. */
#pragma once

#include "lib/util/cursor.h"

/* Gives what `n_values` calls of cursor_varint() would. */
void cursor_varints (Cursor *self, uint64_t *values, size_t n_values);
