/* Writes a recording as perf.data, in the file layout or the pipe layout. Any thread may call these. */
#pragma once

#include "lib/formats/format.h"

bool perf_data_write_file (const WriteJob *job, GError **error);
bool perf_data_write_pipe (const WriteJob *job, GError **error);
