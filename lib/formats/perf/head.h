/* Writes the metadata of a perf.data file: the header, the event attributes and the features. Use it from one
 * thread. */
#pragma once

#include "lib/formats/common/address-layout.h"
#include "lib/formats/perf/perf-data.h"

/* Event N represents kinds[N], and has the sample id N + 1. */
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

/* Builds the bytes before (`start`) and after (`end`) the caller's `records_size` bytes of records. */
void
perf_head_put_file_parts (const PerfHead *self, uint64_t records_size, GByteArray *start, GByteArray *end);
