#include "tests/support/perf-samples.h"

const int byte_orders[2] = { G_LITTLE_ENDIAN, G_BIG_ENDIAN };

PerfAttr
cycles_with (uint64_t more_fields)
{
  return (PerfAttr){ .sample_type = USUAL_FIELDS | more_fields, .flags = BIT (PERF_BIT_SAMPLE_ID_ALL) };
}

void
begin_sample (PerfBytes *self, uint64_t id, uint64_t ip, uint64_t time_ns, uint64_t period)
{
  begin_record (self, PERF_RECORD_SAMPLE,
                ip >= KERNEL_CODE ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
  put_words (self, id, ip);
  put_pair (self, PID, PID);
  put_words (self, time_ns, period);
}

void
put_sample (PerfBytes *self, uint64_t id, uint64_t ip, uint64_t time_ns, uint64_t period)
{
  begin_sample (self, id, ip, time_ns, period);
  end_record (self);
}

void
end_with_stamp (PerfBytes *self, uint64_t time_ns)
{
  put_pair (self, PID, PID);
  put_words (self, time_ns, 1);
  end_record (self);
}

void
put_map (PerfBytes *self, const char *path, uint64_t time_ns)
{
  begin_record (self, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER);
  put_pair (self, PID, PID);
  put_words (self, 0x1000, 0x1000, 0);
  put_text (self, path);
  end_with_stamp (self, time_ns);
}
