/* The rows of a profile's summary: the run, the machine and the trust report. Any thread may call it. */
#pragma once

#include "lib/analysis/profile.h"

typedef struct
{
  char *key;
  char *value; /* NULL in a heading */
} SummaryRow;

/* An array of SummaryRow, which frees its text. */
GArray *summary_new (const Profile *profile);
