/* The decoder, the queue and the reader, on perf.data that is made by hand. */
#include <zstd.h>

#include "sources/perf/queue.h"
#include "tests/support/perf-bytes.h"
#include "tests/support/random-recording.h"

#define KERNEL_CODE UINT64_C (0xffffffff81000000)
#define BIT(number) (UINT64_C (1) << (number))

enum
{
  PID = 42,
  USUAL_FIELDS =
      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
};

static const int byte_orders[] = { G_LITTLE_ENDIAN, G_BIG_ENDIAN };

static PerfAttr
cycles_with (uint64_t more_fields)
{
  return (PerfAttr){ .sample_type = USUAL_FIELDS | more_fields, .flags = BIT (PERF_BIT_SAMPLE_ID_ALL) };
}

static void
begin_sample (PerfBytes *self, uint64_t id, uint64_t ip, uint64_t time_ns, uint64_t period)
{
  begin_record (self, PERF_RECORD_SAMPLE,
                ip >= KERNEL_CODE ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
  put_words (self, id, ip);
  put_pair (self, PID, PID);
  put_words (self, time_ns, period);
}

static void
put_sample (PerfBytes *self, uint64_t id, uint64_t ip, uint64_t time_ns, uint64_t period)
{
  begin_sample (self, id, ip, time_ns, period);
  end_record (self);
}

static void
end_with_stamp (PerfBytes *self, uint64_t time_ns)
{
  put_pair (self, PID, PID);
  put_words (self, time_ns, 1);
  end_record (self);
}

static void
put_map (PerfBytes *self, const char *path, uint64_t time_ns)
{
  begin_record (self, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER);
  put_pair (self, PID, PID);
  put_words (self, 0x1000, 0x1000, 0);
  put_text (self, path);
  end_with_stamp (self, time_ns);
}

static void
put_round (PerfBytes *self)
{
  begin_record (self, PERF_TOOL_FINISHED_ROUND, 0);
  end_record (self);
}

static void
collect_serial (const PerfRecord *record, gpointer serials)
{
  Cursor body = record->body;
  const uint64_t serial = cursor_u64 (&body);

  g_array_append_val (serials, serial);
}

START_TEST (the_queue_is_a_stable_sort)
{
  enum
  {
    N_RECORDS = 20000
  };
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  g_autoptr (PerfQueue) inbox = perf_queue_new ();
  g_autoptr (PerfQueue) queue = perf_queue_new ();
  g_autoptr (GArray) serials = g_array_new (FALSE, FALSE, sizeof (uint64_t));
  g_autofree int64_t *times = g_new (int64_t, N_RECORDS);
  uint64_t body[64] = { 0 };

  for (uint64_t i = 0; i < N_RECORDS; i++)
    {
      const PerfRecord record = { .body = cursor_init (body, g_rand_int_range (rand, 8, sizeof body),
                                                       G_BYTE_ORDER) };

      body[0] = i;
      times[i] = i > 0 && g_rand_int_range (rand, 0, 20) > 0 ? times[i - 1] + g_rand_int_range (rand, 0, 3)
                                                             : g_rand_int_range (rand, 0, 500);
      perf_queue_push (inbox, &record, times[i]);
      if (g_rand_int_range (rand, 0, 3000) == 0)
        perf_queue_take (queue, inbox);
    }
  perf_queue_take (queue, inbox);
  while (perf_queue_pop (queue, 250, collect_serial, serials))
    continue;
  ck_assert_int_eq (times[g_array_index (serials, uint64_t, serials->len - 1)], 250);
  while (perf_queue_pop (queue, INT64_MAX, collect_serial, serials))
    continue;

  ck_assert_uint_eq (serials->len, N_RECORDS);
  ck_assert_uint_eq (perf_queue_get_size (queue), 0);
  for (const uint64_t *at = (uint64_t *) serials->data; at + 1 < (uint64_t *) serials->data + N_RECORDS; at++)
    ck_assert (times[at[0]] < times[at[1]] || (times[at[0]] == times[at[1]] && at[0] < at[1]));
}
END_TEST

START_TEST (records_are_sorted_across_overlapping_rounds)
{
  for (size_t i = 0; i < G_N_ELEMENTS (byte_orders); i++)
    {
      g_auto (PerfBytes) file = perf_bytes_new_pipe (byte_orders[i]);
      const PerfAttr attr = cycles_with (0);

      put_attr_record (&file, &attr, 1);
      put_sample (&file, 1, 0x1010, 30, 7);
      put_sample (&file, 1, 0x1020, 10, 8);
      put_round (&file);
      put_map (&file, "/late", 20);
      put_sample (&file, 1, 0x1030, 40, 9);
      put_round (&file);
      ck_assert_str_eq (events_of (&file), "cycles 8 at 10: 1020\nmap /late <>\n"
                                           "cycles 7 at 30: 1010\ncycles 9 at 40: 1030\n");
    }
}
END_TEST

static void
put_sample_with_every_field (PerfBytes *file)
{
  begin_record (file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
  put_words (file, 1, KERNEL_CODE + 1);
  put_pair (file, PID, PID);
  put_words (file, 99, 0xadd, 1, 1); /* time, address, id, stream */
  put_pair (file, 3, 0);
  put_words (file, 1000);
  put_words (file, 500, 8, 9, 1, 0); /* value, two times, id, lost */
  put_words (file, 6, PERF_CONTEXT_KERNEL, KERNEL_CODE + 1, KERNEL_CODE + 2, PERF_CONTEXT_USER, 0x1003, 0);
  put_pair (file, 4, 0xdead);
  put_words (file, 1, 0, 0x11, 0x22, 0, 0); /* one branch, with an index and a counter */
  put_words (file, PERF_SAMPLE_REGS_ABI_32, 0xaa, 0xbb);
  put_words (file, 16);
  put_text (file, "validnot valid");
  put_words (file, 5);
  put_words (file, 1, 2, 3, 0, 4, 5, 6, 7, 0); /* weight to aux */
  end_record (file);
}

START_TEST (every_sample_field_is_stepped_over)
{
  for (size_t i = 0; i < G_N_ELEMENTS (byte_orders); i++)
    {
      g_auto (PerfBytes) file = perf_bytes_new_pipe (byte_orders[i]);
      PerfAttr attr = cycles_with (BIT (24) - 1);

      attr.read_format = (BIT (5) - 1) & ~PERF_FORMAT_GROUP;
      attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | PERF_BRANCHES_HAVE_COUNTERS;
      attr.register_mask = 0x180;
      begin_record (&file, PERF_TOOL_FEATURE, 0);
      put_words (&file, PERF_FEATURE_ARCH);
      put_string (&file, "aarch64");
      end_record (&file);
      put_attr_record (&file, &attr, 1);
      put_sample_with_every_field (&file);
      ck_assert_str_eq (
          events_of (&file),
          textf ("cycles 500 at 99: k1 k2 1003 arch %d registers aa,bb stack valid of 16\n", ARCH_ARM));
      ck_assert (gives_note (&file, "branch records"));
    }
}
END_TEST

static PerfBytes
make_file_layout (int byte_order, uint64_t feature_word)
{
  g_auto (PerfBytes) records = perf_bytes_new (byte_order);
  PerfBytes file = perf_bytes_new (byte_order);
  const PerfAttr attr = cycles_with (0);
  const uint64_t data_offset = PERF_FILE_HEADER_BYTES + PERF_ATTR_SIZE_VER5 + PERF_SECTION_BYTES;

  put_map (&records, "/bin/x", 1);
  put_sample (&records, 1, 0x1010, 2, 3);
  put_sample (&records, 1, 0x1020, 4, 5);

  const uint64_t table_end = data_offset + records.bytes->len + 2 * PERF_SECTION_BYTES;

  put_words (&file, PERF_MAGIC, PERF_FILE_HEADER_BYTES, 128, PERF_FILE_HEADER_BYTES, 128, data_offset,
             records.bytes->len, 0, 0, feature_word, 0, 0, 0);
  put_attr (&file, &attr);
  put_words (&file, 0, 0);
  g_byte_array_append (file.bytes, records.bytes->data, records.bytes->len);
  put_words (&file, table_end, 44, table_end + 44, 12);
  begin_record (&file, 0, PERF_RECORD_MISC_USER | PERF_MISC_BUILD_ID_SIZE);
  put_number (&file, UINT32_MAX, 4);
  g_byte_array_append (file.bytes, (const guint8 *) "\xab\xcd..................\2\0\0",
                       PERF_BUILD_ID_FIELD_BYTES);
  put_text (&file, "/bin/x");
  end_record (&file);
  put_string (&file, "mars");
  return file;
}

START_TEST (the_file_layout_reads_alike_from_any_machine)
{
  const uint64_t features = BIT (PERF_FEATURE_BUILD_IDS) | BIT (PERF_FEATURE_HOSTNAME);
  PerfBytes files[] = {
    make_file_layout (G_LITTLE_ENDIAN, features), make_file_layout (G_BIG_ENDIAN, features),
    make_file_layout (G_BIG_ENDIAN, features << 32), /* 32-bit */
  };

  for (size_t i = 0; i < G_N_ELEMENTS (files); i++)
    {
      g_auto (PerfBytes) file = files[i];
      g_autoptr (Recording) recording = recording_from_bytes (file.bytes->data, file.bytes->len);

      ck_assert_str_eq (events_of (&file), "map /bin/x <abcd>\ncycles 3 at 2: 1010\ncycles 5 at 4: 1020\n");
      ck_assert_pstr_eq (recording_find_fact (recording, FACT_HOSTNAME), "mars");
      ck_assert_uint_eq (recording_get_n_notes (recording), 0);
    }
}
END_TEST

START_TEST (a_file_cut_anywhere_gives_what_is_whole_and_says_so)
{
  g_auto (PerfBytes) file =
      make_file_layout (G_BYTE_ORDER, BIT (PERF_FEATURE_BUILD_IDS) | BIT (PERF_FEATURE_HOSTNAME));
  const guint records_start = 232;
  const guint first_sample_end = records_start + 72 + 48;

  while (g_byte_array_set_size (file.bytes, file.bytes->len - 1)->len >= records_start)
    {
      ck_assert (gives_note (&file, "cut short"));
      ck_assert_int_eq (strstr (events_of (&file), "1010") != NULL, file.bytes->len >= first_sample_end);
    }
  for (guint size = FORMAT_MAGIC_BYTES; size < records_start; size++)
    assert_contains (error_from_bytes (file.bytes->data, size), "this perf.data");
}
END_TEST

START_TEST (the_file_of_a_killed_recorder_is_read_to_its_end)
{
  g_auto (PerfBytes) file = make_file_layout (G_BYTE_ORDER, BIT (PERF_FEATURE_BUILD_IDS));

  memset (file.bytes->data + 48, 0, sizeof (uint64_t));
  g_byte_array_set_size (file.bytes, 232 + 72 + 2 * 48);
  ck_assert_str_eq (events_of (&file), "map /bin/x <>\ncycles 3 at 2: 1010\ncycles 5 at 4: 1020\n");
  ck_assert (gives_note (&file, "not finished"));
}
END_TEST

START_TEST (events_of_one_name_stay_apart_and_strangers_are_counted)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BYTE_ORDER);
  const PerfAttr attr = cycles_with (0);

  put_attr_record (&file, &attr, 1);
  put_attr_record (&file, &attr, 2);
  put_sample (&file, 2, 0x1010, 1, 5);
  put_sample (&file, 1, 0x1020, 2, 6);
  put_sample (&file, 3, 0x1030, 3, 7);
  ck_assert_str_eq (
      events_of (&file),
      textf ("cycles #2 5 at 1: 1010\ncycles 6 at 2: 1020\nloss %d: 1, 1 samples\n", LOSS_UNPARSED));
}
END_TEST

START_TEST (a_group_read_weighs_each_member_by_its_rise)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BIG_ENDIAN);
  PerfAttr attr = cycles_with (PERF_SAMPLE_READ);

  attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED;
  put_attr_record (&file, &attr, 1);
  attr.config = PERF_COUNT_HW_CACHE_MISSES;
  put_attr_record (&file, &attr, 2);
  begin_sample (&file, 1, 0x1010, 1, 0);
  put_words (&file, 2, 0, 100, 1, 7, 2);
  end_record (&file);
  begin_sample (&file, 1, 0x1020, 2, 0);
  put_words (&file, 2, 0, 130, 1, 7, 2);
  end_record (&file);
  ck_assert_str_eq (events_of (&file),
                    "cycles 100 at 1: 1010\ncache-misses 7 at 1: 1010\ncycles 30 at 2: 1020\n");
}
END_TEST

/* The stack of one sample, whose `words` follow its period. */
static const char *
stack_of (PerfAttr attr, uint16_t mode, uint64_t ip, const uint64_t *words, size_t n_words)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BYTE_ORDER);

  put_attr_record (&file, &attr, 1);
  begin_sample (&file, 1, ip, 1, 1);
  memcpy (file.bytes->data + file.record_start + 4, &mode, sizeof mode);
  put_word_array (&file, words, n_words);
  end_record (&file);
  return strchr (events_of (&file), ':') + 2;
}

#define STACK_OF(attr, mode, ip, ...)                                                                        \
  stack_of (attr, PERF_RECORD_MISC_##mode, ip, (const uint64_t[]){ __VA_ARGS__ },                            \
            sizeof ((const uint64_t[]){ __VA_ARGS__ }) / 8)

START_TEST (a_stack_starts_at_the_sampled_address_once)
{
  const PerfAttr attr = cycles_with (PERF_SAMPLE_CALLCHAIN);
  PerfAttr precise = attr;

  precise.flags |= BIT (PERF_BIT_PRECISE_HIGH);
  ck_assert_str_eq (STACK_OF (attr, USER, 0x10, 0), "10\n");
  ck_assert_str_eq (STACK_OF (attr, USER, 0x10, 2, 0x10, 0x20), "10 20\n");
  ck_assert_str_eq (STACK_OF (attr, USER, 0x10, 2, PERF_CONTEXT_USER, 0x20), "10 20\n");
  ck_assert_str_eq (STACK_OF (attr, KERNEL, KERNEL_CODE + 1, 2, PERF_CONTEXT_USER, 0x20), "k1 20\n");
  ck_assert_str_eq (STACK_OF (precise, USER, 0x10, 3, PERF_CONTEXT_USER, 0x12, 0x20), "10 20\n");
  ck_assert_str_eq (
      STACK_OF (precise, USER, 0x10, 5, PERF_CONTEXT_KERNEL, KERNEL_CODE, PERF_CONTEXT_USER, 0x12, 0x20),
      "10 20\n");
  ck_assert_str_eq (STACK_OF (attr, GUEST_KERNEL, KERNEL_CODE, 2, PERF_CONTEXT_GUEST_KERNEL, KERNEL_CODE),
                    "[guest]\n");
}
END_TEST

START_TEST (a_chain_at_the_kernels_limit_is_cut)
{
  PerfAttr attr = cycles_with (PERF_SAMPLE_CALLCHAIN);

  attr.max_stack = 3;
  ck_assert_str_eq (STACK_OF (attr, USER, 1, 3, PERF_CONTEXT_USER, 1, 2), "1 2\n");
  ck_assert_str_eq (STACK_OF (attr, USER, 1, 4, PERF_CONTEXT_USER, 1, 2, 3),
                    textf ("1 2 3 cut %d\n", STACK_CUT_DEPTH));
}
END_TEST

START_TEST (branch_records_give_the_callers)
{
  PerfAttr attr = cycles_with (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK);

  attr.branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER;
  ck_assert_str_eq (
      STACK_OF (attr, USER, 0x15, 3, PERF_CONTEXT_USER, 0x15, 0xbad, 2, 0x24, 0x10, 0, 0x34, 0x20, 0),
      "15 25 35\n");
  ck_assert_str_eq (STACK_OF (attr, KERNEL, KERNEL_CODE, 0, 1, 0x24, 0x10, 0), "k0 10 25\n");
}
END_TEST

START_TEST (losses_count_once)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BYTE_ORDER);
  PerfAttr attr = cycles_with (0);

  attr.read_format = PERF_READS_LOST;
  attr.flags |= BIT (PERF_BIT_FREQ);
  attr.period = 2000;
  put_attr_record (&file, &attr, 1);
  begin_record (&file, PERF_RECORD_LOST, 0);
  put_words (&file, 1, 10);
  end_with_stamp (&file, 5);
  for (uint64_t i = 0; i < 2; i++)
    {
      begin_record (&file, PERF_RECORD_THROTTLE + i, 0);
      put_words (&file, 100 + i * 3000000, 1, 1);
      end_with_stamp (&file, 100 + i * 3000000);
    }
  begin_record (&file, PERF_RECORD_LOST_SAMPLES, 0);
  put_words (&file, 12);
  end_with_stamp (&file, 0);

  g_autoptr (Recording) recording = recording_from_bytes (file.bytes->data, file.bytes->len);

  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_LOST).n_samples, 12);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_THROTTLED).count, 1);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_THROTTLED).n_samples, 6);
}
END_TEST

START_TEST (ticks_that_a_clock_skipped_are_late_and_not_lost)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_LITTLE_ENDIAN);
  const uint64_t periods_ns[] = { 50000, 150000, 99999, 250000 };
  const PerfAttr attr = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .period = 20000,
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD,
    .read_format = PERF_READS_LOST,
    .flags = 1 << PERF_BIT_FREQ,
  };

  put_attr_record (&file, &attr, 1);
  for (size_t i = 0; i < G_N_ELEMENTS (periods_ns); i++)
    {
      begin_record (&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
      put_words (&file, 0x1000, periods_ns[i]);
      end_record (&file);
    }

  /* One for each CPU. */
  for (int i = 0; i < 2; i++)
    {
      begin_record (&file, PERF_RECORD_LOST_SAMPLES, 0);
      put_words (&file, 5);
      end_record (&file);
    }

  g_autoptr (Recording) recording = recording_from_bytes (file.bytes->data, file.bytes->len);

  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_LATE).n_samples, 2 + 4);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_LOST).n_samples, 4);
}
END_TEST

START_TEST (late_ticks_are_told_when_they_happen_and_only_once)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_LITTLE_ENDIAN);
  const uint64_t times_ms[] = { 1000, 1010, 1020, 1200, 1210 };
  const uint64_t periods_ms[] = { 3, 4, 2, 1, 6 };
  const Loss expected[] = {
    { .time_ns = 1000000000, .n_samples = 2 },
    { .time_ns = 1200000000, .n_samples = 3 + 1 },
    { .time_ns = TIME_UNKNOWN, .n_samples = 5 },
  };
  const PerfAttr attr = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .period = 1000,
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
    .read_format = PERF_READS_LOST,
    .flags = 1 << PERF_BIT_FREQ,
  };

  put_attr_record (&file, &attr, 1);
  for (size_t i = 0; i < G_N_ELEMENTS (times_ms); i++)
    {
      begin_record (&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
      put_words (&file, 0x1000, times_ms[i] * 1000000, periods_ms[i] * 1000000);
      end_record (&file);
    }
  begin_record (&file, PERF_RECORD_LOST_SAMPLES, 0);
  put_words (&file, 11);
  end_record (&file);

  g_autoptr (Recording) recording = recording_from_bytes (file.bytes->data, file.bytes->len);

  ck_assert_uint_eq (recording_get_n_losses (recording), G_N_ELEMENTS (expected));
  for (size_t i = 0; i < G_N_ELEMENTS (expected); i++)
    {
      const Loss *loss = recording_get_loss (recording, i);

      ck_assert_int_eq (loss->reason, LOSS_LATE);
      ck_assert_int_eq (loss->time_ns, expected[i].time_ns);
      ck_assert_uint_eq (loss->n_samples, expected[i].n_samples);
    }
}
END_TEST

START_TEST (maps_give_build_ids_and_the_kernels_place)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BIG_ENDIAN);
  const PerfAttr attr = cycles_with (0);

  put_attr_record (&file, &attr, 1);
  begin_record (&file, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
  put_pair (&file, UINT32_MAX, 0);
  put_words (&file, 0, UINT64_MAX, KERNEL_CODE);
  put_text (&file, "[kernel.kallsyms]_stext");
  end_with_stamp (&file, 0);
  begin_record (&file, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID);
  put_pair (&file, PID, PID);
  put_words (&file, 0x1000, 0x1000, 0, 0x0300000001020304, 0, 0, 0);
  put_text (&file, "/lib/y");
  end_with_stamp (&file, 1);
  put_sample (&file, 1, 0x1010, 2, 1);
  ck_assert_str_eq (events_of (&file),
                    "map /lib/y <010203>\nkernel has _stext at ffffffff81000000\ncycles 1 at 2: 1010\n");
}
END_TEST

static PerfBytes
make_compressed (uint32_t n_samples, size_t piece_size)
{
  g_auto (PerfBytes) plain = perf_bytes_new (G_BYTE_ORDER);
  PerfBytes file = perf_bytes_new_pipe (G_BYTE_ORDER);
  const PerfAttr attr = cycles_with (0);

  for (uint32_t i = 0; i < n_samples; i++)
    put_sample (&plain, 1, 0x1010, 1 + i / 1000, 1);

  g_autofree uint8_t *packed = g_malloc (ZSTD_compressBound (plain.bytes->len));
  const size_t size =
      ZSTD_compress (packed, ZSTD_compressBound (plain.bytes->len), plain.bytes->data, plain.bytes->len, 1);

  put_attr_record (&file, &attr, 1);
  for (size_t at = 0; at < size; at += piece_size)
    {
      const bool is_new = at / piece_size % 2 == 0;

      begin_record (&file, is_new ? PERF_TOOL_COMPRESSED2 : PERF_TOOL_COMPRESSED, 0);
      if (is_new)
        put_words (&file, MIN (piece_size, size - at));
      g_byte_array_append (file.bytes, packed + at, MIN (piece_size, size - at));
      put_number (&file, 0, is_new ? 3 : 0);
      end_record (&file);
    }
  return file;
}

START_TEST (compressed_records_are_one_stream)
{
  for (size_t piece_size = 7; piece_size < 60000; piece_size *= 20)
    {
      g_auto (PerfBytes) file = make_compressed (30000, piece_size);
      g_autoptr (Recording) recording = recording_from_bytes (file.bytes->data, file.bytes->len);

      ck_assert_uint_eq (samples_get_length (recording_get_samples (recording, 0)), 30000);
      ck_assert_uint_eq (recording_get_n_notes (recording), 0);
    }
}
END_TEST

static PerfBytes
make_tracepoint (int byte_order)
{
  static const char start[] = "\027\010Dtracing0.6";
  static const char format[] = "name: open\nID: 7\nformat:\n"
                               "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
                               "\tfield:short result;\toffset:2;\tsize:2;\tsigned:1;\n"
                               "\tfield:char comm[4];\toffset:4;\tsize:4;\tsigned:0;\n"
                               "\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n\n"
                               "print fmt: \"%d\", REC->result\n";
  g_auto (PerfBytes) data = perf_bytes_new (byte_order);
  PerfBytes file = perf_bytes_new_pipe (byte_order);
  PerfAttr attr = cycles_with (PERF_SAMPLE_RAW);

  g_byte_array_append (data.bytes, (const guint8 *) start, sizeof start);
  put_number (&data, byte_order == G_BIG_ENDIAN, 1);
  put_number (&data, 8, 1);
  put_number (&data, 4096, 4);
  g_byte_array_append (data.bytes,
                       (const guint8 *) "header_page\0\0\0\0\0\0\0\0\0header_event\0\0\0\0\0\0\0\0", 41);
  put_pair (&data, 0, 1);
  g_byte_array_append (data.bytes, (const guint8 *) "fs", 3);
  put_number (&data, 1, 4);
  put_words (&data, strlen (format));
  g_byte_array_append (data.bytes, (const guint8 *) format, strlen (format));

  attr.type = PERF_TYPE_TRACEPOINT;
  attr.config = 7;
  put_attr_record (&file, &attr, 1);
  begin_record (&file, PERF_TOOL_TRACING_DATA, 0);
  put_number (&file, data.bytes->len, 4);
  end_record (&file);
  g_byte_array_append (file.bytes, data.bytes->data, data.bytes->len);
  begin_sample (&file, 1, 0x1010, 1, 1);
  put_number (&file, 20, 4);
  put_number (&file, 7, 2);
  put_number (&file, (uint16_t) -2, 2);
  g_byte_array_append (file.bytes, (const guint8 *) "bash", 4);
  put_number (&file, 5 << 16 | 12, 4);
  put_text (&file, "/etc");
  end_record (&file);
  return file;
}

START_TEST (a_tracepoint_has_its_name_and_fields)
{
  for (size_t i = 0; i < G_N_ELEMENTS (byte_orders); i++)
    {
      g_auto (PerfBytes) file = make_tracepoint (byte_orders[i]);

      ck_assert_str_eq (events_of (&file), "fs:open 1 at 1: 1010 result=-2 comm=bash path=/etc\n");
    }
}
END_TEST

START_TEST (simpleperfs_split_record_brings_kernel_symbols)
{
  static const char kallsyms[] = "ffffffff81000000 T start\nffffffff82000000 d data\n0 T hidden";
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BYTE_ORDER);
  g_auto (PerfBytes) inner = perf_bytes_new (G_BYTE_ORDER);
  const PerfAttr attr = cycles_with (0);

  begin_record (&inner, SIMPLEPERF_KERNEL_SYMBOLS, 0);
  put_string (&inner, kallsyms);
  end_record (&inner);
  put_attr_record (&file, &attr, 1);
  for (guint at = 0; at < inner.bytes->len; at += 10)
    {
      begin_record (&file, SIMPLEPERF_SPLIT, 0);
      g_byte_array_append (file.bytes, inner.bytes->data + at, MIN (10, inner.bytes->len - at));
      end_record (&file);
    }
  begin_record (&file, SIMPLEPERF_SPLIT_END, 0);
  end_record (&file);
  ck_assert_str_eq (events_of (&file), "symbol start at ffffffff81000000\n");
}
END_TEST

START_TEST (what_is_not_read_is_named)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BYTE_ORDER);
  const PerfAttr attr = cycles_with (0);

  assert_contains (error_from_bytes (file.bytes->data, file.bytes->len), "ends before it describes an event");
  put_attr_record (&file, &attr, 1);
  begin_record (&file, PERF_TOOL_AUXTRACE, 0);
  put_words (&file, 16, 0, 0, 0, 0);
  end_record (&file);
  put_words (&file, UINT64_MAX, UINT64_MAX);
  begin_record (&file, 99, 0);
  end_record (&file);
  put_sample (&file, 1, 0x1010, 1, 1);
  put_text (&file, "[ perf record: Woken up 1 times to write data ]");

  ck_assert_str_eq (events_of (&file), "cycles 1 at 1: 1010\n");
  ck_assert (gives_note (&file, "hardware traces"));
  ck_assert (gives_note (&file, "unknown type 99"));
  ck_assert (gives_note (&file, "other than a record at byte 264"));
}
END_TEST

START_TEST (damaged_files_are_read_or_refused)
{
  PerfBytes files[] = {
    make_file_layout (G_BIG_ENDIAN, BIT (PERF_FEATURE_BUILD_IDS) | BIT (PERF_FEATURE_HOSTNAME)),
    make_compressed (100, 20),
    make_tracepoint (G_LITTLE_ENDIAN),
  };

  for (uint32_t i = 0; i < G_N_ELEMENTS (files); i++)
    {
      ck_assert_uint_gt (read_mutations (files[i].bytes->data, files[i].bytes->len, i, 500), 100);
      perf_bytes_clear (&files[i]);
    }
}
END_TEST

TEST_MAIN (the_queue_is_a_stable_sort,
           records_are_sorted_across_overlapping_rounds,
           every_sample_field_is_stepped_over,
           the_file_layout_reads_alike_from_any_machine,
           a_file_cut_anywhere_gives_what_is_whole_and_says_so,
           the_file_of_a_killed_recorder_is_read_to_its_end,
           events_of_one_name_stay_apart_and_strangers_are_counted,
           a_group_read_weighs_each_member_by_its_rise,
           a_stack_starts_at_the_sampled_address_once,
           a_chain_at_the_kernels_limit_is_cut,
           branch_records_give_the_callers,
           losses_count_once,
           ticks_that_a_clock_skipped_are_late_and_not_lost,
           late_ticks_are_told_when_they_happen_and_only_once,
           maps_give_build_ids_and_the_kernels_place,
           compressed_records_are_one_stream,
           a_tracepoint_has_its_name_and_fields,
           simpleperfs_split_record_brings_kernel_symbols,
           what_is_not_read_is_named,
           damaged_files_are_read_or_refused)
