/* What an ordinary user can record without root: the programs that are theirs. */
#pragma once

#include "collector.h"

/* As collector_start(), with those of the user's processes that run now, other than ourselves, in the place
 * of the options' target. Where the options' engine or kinds need root, it falls back on CPU time. */
bool own_programs_start (Collector *collector, const RecordOptions *options, GError **error);
