/* All that can be asked of the privileged recorder: its arguments, and the lines on its standard input.
 * Both of its ends use this, from any thread. */
#pragma once

#include "lib/ingest/options.h"

typedef enum
{
  ORDER_PAUSE,
  ORDER_RESUME,
  ORDER_RESET, /* ends the stream's segment; the next one is a recording of its own */
  ORDER_STOP,
  N_ORDERS,
} Order;

/* Without a line end. */
const char *order_get_word (Order order);

/* Whether the options hold nothing that the recorder would refuse, such as a command or a path. */
bool request_is_possible (const RecordOptions *options);

/* The recorder's arguments, without its name. The caller frees them. */
GStrv request_to_arguments (const RecordOptions *options);

/* Fills options that are freshly initialised. It trusts nothing in `arguments`. */
bool request_parse (const char *const *arguments, RecordOptions *options, GError **error);
