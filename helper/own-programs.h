/* Records an ordinary user's own programs, without root. Call it from the collector's thread. */
#pragma once

#include "collector.h"

/* Like collector_start(), but targets the user's running processes, except this one, instead of the target in
 * `options`. Falls back to CPU time if the engine or the events need root. */
bool own_programs_start (Collector *collector, const RecordOptions *options, GError **error);
