#include "lib/formats/syscap/syscap.h"

#include "lib/util/input-limits.h"

const SyscapFact syscap_facts[] = {
  { "hostname", FACT_HOSTNAME }, { "uname.release", FACT_KERNEL },   { "uname.machine", FACT_ARCH },
  { "n-cpu", FACT_CPUS },        { "spawnable.argv", FACT_COMMAND }, { NULL, NULL },
};

bool
syscap_has_magic (const uint8_t *bytes, size_t size)
{
  return size >= strlen (SYSCAP_MAGIC) && memcmp (bytes, SYSCAP_MAGIC, strlen (SYSCAP_MAGIC)) == 0;
}

bool
syscap_header_parse (const uint8_t *bytes, SyscapHeader *header, GError **error)
{
  const uint8_t version = bytes[strlen (SYSCAP_MAGIC)];

  /* The flag is a bit-field: the lowest bit of its byte if it is set. */
  const int byte_order = bytes[strlen (SYSCAP_MAGIC) + 1] & 1 ? G_LITTLE_ENDIAN : G_BIG_ENDIAN;
  Cursor rest = cursor_init (bytes + SYSCAP_ALIGNMENT, SYSCAP_HEADER_BYTES - SYSCAP_ALIGNMENT, byte_order);

  header->byte_order = byte_order;
  header->date = (const char *) cursor_bytes (&rest, SYSCAP_DATE_BYTES);
  header->start_ns = (int64_t) cursor_u64 (&rest);
  header->end_ns = (int64_t) cursor_u64 (&rest);
  return version == SYSCAP_VERSION ||
         fail (error, STASHPROF_ERROR_UNSUPPORTED,
               "this is version %u of Sysprof's capture format, and only version %d can be read", version,
               SYSCAP_VERSION);
}

size_t
syscap_frame_get_size (const uint8_t *bytes, int byte_order)
{
  Cursor cursor = cursor_init (bytes, SYSCAP_FRAME_HEADER_BYTES, byte_order);
  const size_t size = cursor_u16 (&cursor);

  return size >= SYSCAP_FRAME_HEADER_BYTES && size % SYSCAP_ALIGNMENT == 0 ? size : 0;
}

SyscapFrame
syscap_frame_parse (const uint8_t *bytes, int byte_order)
{
  SyscapFrame frame = {
    .byte_order = byte_order,
    .body = cursor_init (bytes, syscap_frame_get_size (bytes, byte_order), byte_order),
  };
  Cursor header = cursor_slice (&frame.body, SYSCAP_FRAME_HEADER_BYTES);

  cursor_u16 (&header);

  const int16_t cpu = (int16_t) cursor_u16 (&header);
  const int32_t pid = (int32_t) cursor_u32 (&header);
  const int64_t time_ns = (int64_t) cursor_u64 (&header);

  frame.cpu = MAX (cpu, CPU_UNKNOWN);
  frame.pid = MAX (pid, PID_UNKNOWN);
  frame.time_ns = CLAMP (time_ns, 0, LIMIT_TIME_NS); /* so that sums and differences of times fit */
  frame.type = cursor_u8 (&header);
  return frame;
}

const Format format_syscap = {
  .name = "syscap",
  .title = "Sysprof capture",
  .extensions = (const char *const[]){ ".syscap", NULL },
  .detect = syscap_has_magic,
  .has_magic = true,
  .is_binary = true,
  .read = syscap_read,
  .write = syscap_write,
  .counts_samples = true,
  .keeps = FORMAT_KEEPS_TIMES | FORMAT_KEEPS_THREADS | FORMAT_KEEPS_NAMES | FORMAT_KEEPS_MARKS |
           FORMAT_KEEPS_COUNTERS,
};
