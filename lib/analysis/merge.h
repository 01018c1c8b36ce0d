/* Joins whole recordings, of one machine or many, into one. Any thread may call it. */
#pragma once

#include "lib/model/recording.h"

typedef struct
{
  Recording *recording;
  const char *host;      /* overrules what the recording says, if that is not several hosts; or NULL */
  const char *file_name; /* stands for its host, if it has none and the others have several */
} MergePart;

/* The order of the parts matters only among those that do not say when they started. The caller
 * unrefs the result, which needs none of them. */
Recording *merge_recordings (const MergePart *given, size_t n_given);
