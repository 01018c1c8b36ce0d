/* Distinguishes the recording of a command that ran to completion, whose amounts are the cost of one job,
 * from an open-ended recording, whose amounts grow with its length. Any thread may call it. */
#pragma once

#include "lib/model/recording.h"

bool recording_is_whole_run (const Recording *recording);
