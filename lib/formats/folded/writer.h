/* Writes one kind of a recording as folded stacks: sorted, with each distinct line once. */
#pragma once

#include "lib/formats/format.h"

bool write_folded (const WriteJob *job, GError **error);
