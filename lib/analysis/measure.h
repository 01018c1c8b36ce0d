/* What a kind's name stands for: a kind that was recorded, or one that is worked out from those, such as
 * `wall` and `io-bytes`. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"

typedef enum
{
  WEIGH_AS_RECORDED,
  WEIGH_WALL,  /* the waits, and each CPU sample as the time that it stands for */
  WEIGH_COUNT, /* the events that a sample sums */
  WEIGH_BYTES_MOVED,
} Weighing;

typedef struct
{
  KindId id;               /* of the recorded samples; ID_NONE if the recording lacks them */
  const KindInfo *columns; /* their kind, whose fields are the measure's */
  const KindInfo *kind;    /* the measure's own name and unit */
  Weighing weighing;
} Measure;

/* `name` is as for recording_find_kind(), or a derived one. Without an id, the kinds are `cpu`. */
Measure measure_find (const Recording *recording, const char *name);

/* The same, but with no name it takes the first kind that has `field`, if there is one. */
Measure measure_find_with_field (const Recording *recording, const char *name, const char *field);

/* The names of all that the recording offers, each derived one after its source. The caller frees the
 * array, not the names. */
GPtrArray *measures_list (const Recording *recording);

/* The kind that holds its samples in a copy: its own name and unit, and the recorded fields. */
KindInfo measure_get_copy_kind (const Measure *self);

/* Whether its samples are waits, weighed by how long they last. */
bool measure_is_waiting (const Measure *self);

/* The time that a weight of 1 stands for in the recording's `cpu` kind; 0 if that is unknown. */
double measure_get_cpu_ns (const Recording *recording);

/* "Bytes never freed" for `leak`; NULL for a name that is not one of ours. */
const char *measure_explain (const char *name);
