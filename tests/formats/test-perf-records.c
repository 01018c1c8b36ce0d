/* The decoder of the kernel's records, on perf.data that is made by hand. */
#include "lib/formats/perf/tracepoint-format.h"
#include "tests/formats/fixtures.h"
#include "tests/support/perf-samples.h"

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

static void
put_core_event (PerfBytes *file, uint64_t id, uint64_t core_type, const char *name)
{
  PerfAttr attr = cycles_with (0);

  attr.config |= core_type << 32;
  put_attr_record (file, &attr, id);
  begin_record (file, PERF_TOOL_EVENT_UPDATE, 0);
  put_words (file, PERF_UPDATE_NAME, id);
  put_text (file, name);
  end_record (file);
}

START_TEST (the_cores_of_a_hybrid_cpu_share_a_kind)
{
  static const struct
  {
    const char *names[2];
    uint64_t core_types[2];
    const char *kinds[2];
  } cases[] = {
    { { "cpu_atom/cycles/P", "cpu_core/cycles/P" }, { 10, 4 }, { "cycles:P", "cycles:P" } },
    { { "cpu_atom/cycles:u/", "cpu_core/cycles:u/" }, { 10, 4 }, { "cycles:u", "cycles:u" } },
    { { "cycles:P", "cycles:P" }, { 10, 4 }, { "cycles:P", "cycles:P" } },
    { { "", "" }, { 10, 4 }, { "cycles", "cycles" } },
    { { "armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/" }, { 0, 0 }, { "cycles", "cycles" } },
    { { "cpu_core/cycles/", "cpu_core/cycles/" }, { 4, 4 }, { "cycles", "cycles #2" } },
    { { "cycles", "cpu_core/cycles/" }, { 0, 4 }, { "cycles", "cycles #2" } },
    { { "cpu_atom/event=1/", "cpu_core/event=1/" }, { 0, 0 }, { "cpu_atom/event=1/", "cpu_core/event=1/" } },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BYTE_ORDER);

      put_core_event (&file, 1, cases[i].core_types[0], cases[i].names[0]);
      put_core_event (&file, 2, cases[i].core_types[1], cases[i].names[1]);
      put_sample (&file, 1, 0x1010, 1, 5);
      put_sample (&file, 2, 0x1020, 2, 95);
      ck_assert_str_eq (events_of (&file),
                        textf ("%s 5 at 1: 1010\n%s 95 at 2: 1020\n", cases[i].kinds[0], cases[i].kinds[1]));
    }
}
END_TEST

/* A directory as `perf record --kcore` leaves it. */
START_TEST (a_directory_names_the_kernel_from_its_own_kallsyms)
{
  g_auto (PerfBytes) file = perf_bytes_new_with_event (G_BYTE_ORDER, cycles_with (0));

  begin_record (&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
  put_words (&file, 1, KERNEL_CODE + 1);
  put_pair (&file, PID, PID);
  put_words (&file, 1, 7);
  end_record (&file);
  shell_output ("mkdir -p perf.data/kcore_dir");
  write_file ("perf.data/kcore_dir/kallsyms", "ffffffff81000000 T theirs\nffffffff81000100 T next\n");
  ck_assert (g_file_set_contents ("perf.data/data", (const char *) file.bytes->data, file.bytes->len, NULL));

  g_autoptr (Recording) recording = recording_from_file ("perf.data", NULL);

  assert_contains (folded_of (recording, NULL), "theirs_[k] 7\n");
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
  g_auto (PerfBytes) file = perf_bytes_new_with_event (G_BYTE_ORDER, attr);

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

  g_autoptr (Recording) recording = recording_from_array (file.bytes);

  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_LOST).n_samples, 12);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_THROTTLED).count, 1);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_THROTTLED).n_samples, 6);
}
END_TEST

/* A file whose cpu-clock event is sampled `hertz` times a second. */
static PerfBytes
begin_clock_file (uint64_t hertz, uint64_t more_fields)
{
  const PerfAttr attr = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .period = hertz,
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | more_fields,
    .read_format = PERF_READS_LOST,
    .flags = 1 << PERF_BIT_FREQ,
  };

  return perf_bytes_new_with_event (G_LITTLE_ENDIAN, attr);
}

START_TEST (ticks_that_a_clock_skipped_are_late_and_not_lost)
{
  g_auto (PerfBytes) file = begin_clock_file (20000, 0);
  const uint64_t periods_ns[] = { 50000, 150000, 99999, 250000 };

  for (size_t i = 0; i < G_N_ELEMENTS (periods_ns); i++)
    put_word_record (&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0x1000, periods_ns[i]);

  /* One for each CPU. */
  for (int i = 0; i < 2; i++)
    put_word_record (&file, PERF_RECORD_LOST_SAMPLES, 0, 5);

  g_autoptr (Recording) recording = recording_from_array (file.bytes);

  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_LATE).n_samples, 2 + 4);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_LOST).n_samples, 4);
}
END_TEST

START_TEST (late_ticks_are_told_when_they_happen_and_only_once)
{
  g_auto (PerfBytes) file = begin_clock_file (1000, PERF_SAMPLE_TIME);
  const uint64_t times_ms[] = { 1000, 1010, 1020, 1200, 1210 };
  const uint64_t periods_ms[] = { 3, 4, 2, 1, 6 };
  const Loss expected[] = {
    { .time_ns = 1000000000, .n_samples = 2 },
    { .time_ns = 1200000000, .n_samples = 3 + 1 },
    { .time_ns = TIME_UNKNOWN, .n_samples = 5 },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (times_ms); i++)
    put_word_record (&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0x1000, times_ms[i] * 1000000,
                     periods_ms[i] * 1000000);
  put_word_record (&file, PERF_RECORD_LOST_SAMPLES, 0, 11);

  g_autoptr (Recording) recording = recording_from_array (file.bytes);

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
  g_auto (PerfBytes) file = perf_bytes_new_with_event (G_BIG_ENDIAN, cycles_with (0));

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

START_TEST (long_arrays_do_not_displace_later_fields)
{
  g_autoptr (Tracepoint) probe = tracepoint_parse ("tcp", "name: tcp_probe\nID: 1\n"
                                                          "\tfield:__u8 saddr[28];\toffset:8;\tsize:28;\n"
                                                          "\tfield:__u8 daddr[28];\toffset:36;\tsize:28;\n"
                                                          "\tfield:__u16 sport;\toffset:64;\tsize:2;\n");

  ck_assert_uint_eq (probe->n_fields, 29);
  ck_assert_str_eq (probe->extras[27].name, "saddr[27]");
  ck_assert_str_eq (probe->extras[28].name, "sport");
}
END_TEST
