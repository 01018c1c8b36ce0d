/* The protocol of the root recorder: its arguments, and the orders on its standard input. The client and the
 * recorder both use it, from any thread. */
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

/* The order as it is sent, without the newline. */
const char *order_get_word (Order order);

/* Whether the options hold nothing that the recorder would refuse, such as a command or a path. */
bool request_is_possible (const RecordOptions *options);

/* The recorder's arguments, without its name. The caller frees them. */
GStrv request_to_arguments (const RecordOptions *options);

/* Parses untrusted `arguments` into freshly initialised `options`. */
bool request_parse (const char *const *arguments, RecordOptions *options, GError **error);
