/* What there is to say about a profile besides its figures: the run, the machine, and how far it can
 * be trusted. Any thread may make one. */
#pragma once

#include "lib/analysis/profile.h"

typedef struct
{
  char *key;
  char *value; /* NULL in a heading */
} SummaryRow;

/* An array of SummaryRow, which frees its text. */
GArray *summary_new (const Profile *profile);
