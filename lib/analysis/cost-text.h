/* Formats a cost for tooltips and screen readers. Any thread may call it. */
#pragma once

#include "lib/analysis/profile.h"

/* "total 75.00% (3 samples), self 25.00% (1 sample)". The caller frees it. */
char *cost_describe (const Profile *profile, uint64_t self, uint64_t total);
