/* Joins whole recordings, of one machine or many, into one. Any thread may call it. */
#pragma once

#include "lib/model/recording.h"

typedef struct
{
  Recording *recording;
  const char *host;      /* overrides the recorded host, unless the recording has several; or NULL */
  const char *file_name; /* used as the host if the part has none and the others have several */
} MergePart;

/* Parts are sorted by start time; the given order only breaks ties. The caller unrefs the result, which holds
 * no reference to the parts. */
Recording *merge_recordings (const MergePart *given, size_t n_given);
