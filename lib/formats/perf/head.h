/* What a perf.data file that we write says before its first kernel record, or after its last: the header,
 * the events and the features. Use it from one thread. */
#pragma once

#include "lib/formats/common/address-layout.h"
#include "lib/formats/perf/perf-data.h"

/* Event N stands for kinds[N], and has the id N + 1. */
typedef struct
{
  const Recording *recording;
  const Layout *layout;
  const KindId *kinds;
  uint32_t n_kinds;
  const BuildId *kernel_build_id; /* or NULL */
} PerfHead;

/* Numbers go out in this machine's byte order. */
void perf_put_u32 (GByteArray *bytes, uint32_t value);
void perf_put_u64 (GByteArray *bytes, uint64_t value);

/* Text and a NUL, padded to a multiple of 8 bytes. */
void perf_put_text (GByteArray *bytes, const char *text);

/* Appends a record's header and returns where it is, for perf_end_record() to fill in the size. */
size_t perf_begin_record (GByteArray *bytes, uint32_t type, uint16_t misc);
void perf_end_record (GByteArray *bytes, size_t start);

/* The fields of an event's samples. */
uint64_t perf_head_get_sample_type (const PerfHead *self, uint32_t event);

void perf_head_put_pipe_start (const PerfHead *self, GByteArray *bytes);

/* `records_size` is that of the caller's records, which go between `start` and `end`. */
void
perf_head_put_file_parts (const PerfHead *self, uint64_t records_size, GByteArray *start, GByteArray *end);
