/* Samples and maps of one process, with the usual fields, for perf.data that is made by hand. */
#pragma once

#include "tests/support/perf-bytes.h"

#define KERNEL_CODE UINT64_C (0xffffffff81000000)
#define BIT(number) (UINT64_C (1) << (number))

enum
{
  PID = 42,
  USUAL_FIELDS =
      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
};

extern const int byte_orders[2];

PerfAttr cycles_with (uint64_t more_fields);
void begin_sample (PerfBytes *self, uint64_t id, uint64_t ip, uint64_t time_ns, uint64_t period);
void put_sample (PerfBytes *self, uint64_t id, uint64_t ip, uint64_t time_ns, uint64_t period);
void end_with_stamp (PerfBytes *self, uint64_t time_ns);
void put_map (PerfBytes *self, const char *path, uint64_t time_ns);
