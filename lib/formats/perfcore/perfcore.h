/* The JSON profiles of SerenityOS: events with addresses and no names. Any thread may read or write
 * a file. */
#pragma once

#include "lib/formats/common/sample-tally.h"
#include "lib/formats/format.h"

enum
{
  PERFCORE_MAX_FRAMES = 64, /* its kernel keeps no more */
  PERFCORE_NS_PER_TICK = 1000000,
};

/* Our own list, after "events", of the file calls that Profiler does not know. */
#define PERFCORE_MORE_EVENTS "more_events"

#define PERFCORE_KERNEL_BASE_32_BIT UINT64_C (0xc0000000)

/* The numbers that an event may have. */
typedef enum
{
  PERFCORE_TIMESTAMP,
  PERFCORE_LOST_SAMPLES,
  PERFCORE_PTR,
  PERFCORE_SIZE,
  PERFCORE_NEXT_PID,
  PERFCORE_NEXT_TID,
  PERFCORE_ARG1,
  PERFCORE_ARG2,
  PERFCORE_DURATION_NS,
  PERFCORE_START_TIMESTAMP,
  PERFCORE_FILENAME_INDEX,
  PERFCORE_FD,
  PERFCORE_OPTIONS,
  PERFCORE_MODE,
  PERFCORE_OFFSET,
  PERFCORE_KERNEL_FRAMES, /* our extension: Linux's kernel is at other addresses than SerenityOS's */
  PERFCORE_EXTRA_NS,      /* ours too, like all below: nanoseconds to add to the timestamp */
  PERFCORE_RESULT,
  PERFCORE_GROUP_INDEX,
  PERFCORE_MESSAGE_INDEX,
  N_PERFCORE_FIELDS,
} PerfcoreField;

/* An event, or a region of one of the older shapes. What the file leaves out is 0 or "". */
typedef struct
{
  const char *type;
  const char *name; /* of a region, an executable or a file call */
  int32_t pid;      /* or PID_UNKNOWN */
  int32_t tid;
  uint64_t numbers[N_PERFCORE_FIELDS];
  uint32_t present; /* a bit for each of `numbers` */
  GArray *stack;    /* of uint64_t, innermost first */
  bool is_truncated;
} PerfcoreEvent;

typedef struct PerfcoreDecoder PerfcoreDecoder;

/* Turns a file's events into ours. `strings`, from an index to its text, outlives the decoder, and so
 * do `worth` and the text of each event. */
PerfcoreDecoder *
perfcore_decoder_new (const EventSink *sink, GHashTable *strings, const SampleWorth *worth, bool is_32_bit);
void perfcore_decoder_free (PerfcoreDecoder *self);
void perfcore_decoder_decode (PerfcoreDecoder *self, const PerfcoreEvent *event);

bool perfcore_read (const ReadJob *job, GError **error);
bool perfcore_write (const WriteJob *job, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PerfcoreDecoder, perfcore_decoder_free)
