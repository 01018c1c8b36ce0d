/* What perf.data adds to the kernel's records, for its reader and its writer. Any thread may call these. */
#pragma once

#include "lib/formats/format.h"
#include "lib/formats/perf/record.h"

#define PERF_MAGIC UINT64_C (0x32454c4946524550) /* "PERFILE2" on a little-endian machine */

/* Facts that only this format gives. */
#define FACT_CPUS_AVAILABLE "cpus-available"

enum
{
  PERF_PIPE_HEADER_BYTES = 16,
  PERF_FILE_HEADER_BYTES = 104,
  PERF_SECTION_BYTES = 16,
  PERF_N_FEATURES = 256,
  PERF_MISC_BUILD_ID_SIZE = 1 << 15,
  PERF_BUILD_ID_FIELD_BYTES = 24,
};

/* Records that the recorder makes. */
typedef enum
{
  PERF_TOOL_ATTR = 64,
  PERF_TOOL_EVENT_TYPE = 65,
  PERF_TOOL_TRACING_DATA = 66,
  PERF_TOOL_BUILD_ID = 67,
  PERF_TOOL_FINISHED_ROUND = 68,
  PERF_TOOL_AUXTRACE = 71,
  PERF_TOOL_STAT = 76,
  PERF_TOOL_EVENT_UPDATE = 78,
  PERF_TOOL_FEATURE = 80,
  PERF_TOOL_COMPRESSED = 81,
  PERF_TOOL_COMPRESSED2 = 83,
  PERF_TOOL_LAST_KNOWN = 84,

  /* simpleperf's, whose sizes have 32 bits */
  SIMPLEPERF_FIRST_RECORD = 32768,
  SIMPLEPERF_KERNEL_SYMBOLS = 32769,
  SIMPLEPERF_SPLIT = 32772,
  SIMPLEPERF_SPLIT_END = 32773,
  SIMPLEPERF_EVENT_IDS = 32774,
  SIMPLEPERF_TRACING_DATA = 32777,
  SIMPLEPERF_LAST_RECORD = 33023,
} PerfToolRecord;

typedef enum
{
  PERF_FEATURE_TRACING_DATA = 1,
  PERF_FEATURE_BUILD_IDS = 2,
  PERF_FEATURE_HOSTNAME = 3,
  PERF_FEATURE_RELEASE = 4,
  PERF_FEATURE_VERSION = 5,
  PERF_FEATURE_ARCH = 6,
  PERF_FEATURE_CPUS = 7,
  PERF_FEATURE_CPU_MODEL = 8,
  PERF_FEATURE_MEMORY = 10,
  PERF_FEATURE_COMMAND = 11,
  PERF_FEATURE_EVENT_NAMES = 12,
  PERF_FEATURE_DIRECTORY = 24,
  PERF_FEATURE_CLOCK = 29,
  SIMPLEPERF_FEATURE_FILES = 128,
  SIMPLEPERF_FEATURE_META = 129,
  SIMPLEPERF_FEATURE_FILES2 = 132,
} PerfFeature;

typedef enum
{
  PERF_UPDATE_UNIT = 0,
  PERF_UPDATE_SCALE = 1,
  PERF_UPDATE_NAME = 2,
} PerfEventUpdate;

/* The fact key for a feature that is a single string; NULL for any other feature. */
const char *perf_feature_get_fact (uint32_t feature);

/* Steps over a field of `size` bytes and gives its text, up to a NUL. The caller frees it. */
char *perf_read_text (Cursor *cursor, uint64_t size);
