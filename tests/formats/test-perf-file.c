/* The reader of perf.data, on files that are made by hand: layouts, the tools' own records, and damage. */
#include <zstd.h>

#include "tests/formats/fixtures.h"
#include "tests/support/perf-samples.h"

#define BOTH_FEATURES (BIT (PERF_FEATURE_BUILD_IDS) | BIT (PERF_FEATURE_HOSTNAME))

static void
put_empty_record (PerfBytes *self, uint32_t type)
{
  begin_record (self, type, 0);
  end_record (self);
}

START_TEST (records_are_sorted_across_overlapping_rounds)
{
  for (size_t i = 0; i < G_N_ELEMENTS (byte_orders); i++)
    {
      g_auto (PerfBytes) file = perf_bytes_new_with_event (byte_orders[i], cycles_with (0));

      put_sample (&file, 1, 0x1010, 30, 7);
      put_sample (&file, 1, 0x1020, 10, 8);
      put_empty_record (&file, PERF_TOOL_FINISHED_ROUND);
      put_map (&file, "/late", 20);
      put_sample (&file, 1, 0x1030, 40, 9);
      put_empty_record (&file, PERF_TOOL_FINISHED_ROUND);
      ck_assert_str_eq (events_of (&file), "cycles 8 at 10: 1020\nmap /late <>\n"
                                           "cycles 7 at 30: 1010\ncycles 9 at 40: 1030\n");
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
  PerfBytes files[] = {
    make_file_layout (G_LITTLE_ENDIAN, BOTH_FEATURES), make_file_layout (G_BIG_ENDIAN, BOTH_FEATURES),
    make_file_layout (G_BIG_ENDIAN, BOTH_FEATURES << 32), /* 32-bit */
  };

  for (size_t i = 0; i < G_N_ELEMENTS (files); i++)
    {
      g_auto (PerfBytes) file = files[i];
      g_autoptr (Recording) recording = recording_from_array (file.bytes);

      ck_assert_str_eq (events_of (&file), "map /bin/x <abcd>\ncycles 3 at 2: 1010\ncycles 5 at 4: 1020\n");
      ck_assert_pstr_eq (recording_find_fact (recording, FACT_HOSTNAME), "mars");
      ck_assert_uint_eq (recording_get_n_notes (recording), 0);
    }
}
END_TEST

START_TEST (a_file_cut_anywhere_gives_what_is_whole_and_says_so)
{
  g_auto (PerfBytes) file = make_file_layout (G_BYTE_ORDER, BOTH_FEATURES);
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

static PerfBytes
make_compressed (uint32_t n_samples, size_t piece_size)
{
  g_auto (PerfBytes) plain = perf_bytes_new (G_BYTE_ORDER);
  PerfBytes file = perf_bytes_new_with_event (G_BYTE_ORDER, cycles_with (0));

  for (uint32_t i = 0; i < n_samples; i++)
    put_sample (&plain, 1, 0x1010, 1 + i / 1000, 1);

  g_autofree uint8_t *packed = g_malloc (ZSTD_compressBound (plain.bytes->len));
  const size_t size =
      ZSTD_compress (packed, ZSTD_compressBound (plain.bytes->len), plain.bytes->data, plain.bytes->len, 1);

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
      g_autoptr (Recording) recording = recording_from_array (file.bytes);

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
                               "\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n"
                               "\tfield:s16 pair[2];\toffset:20;\tsize:4;\tsigned:1;\n"
                               "\tfield:__data_loc u8[] bytes;\toffset:8;\tsize:4;\tsigned:0;\n"
                               "\tfield:u8 odd[sizeof(struct odd)];\toffset:20;\tsize:4;\tsigned:0;\n"
                               "\tfield:int none[0];\toffset:20;\tsize:0;\tsigned:1;\n\n"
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
  put_number (&file, 28, 4);
  put_number (&file, 7, 2);
  put_number (&file, (uint16_t) -2, 2);
  g_byte_array_append (file.bytes, (const guint8 *) "bash", 4);
  put_number (&file, 5 << 16 | 12, 4);
  g_byte_array_append (file.bytes, (const guint8 *) "/etc\0\0\0", 8);
  put_number (&file, 9, 2);
  put_number (&file, (uint16_t) -9, 2);
  put_number (&file, 0, 4);
  end_record (&file);
  return file;
}

START_TEST (a_tracepoint_has_its_name_and_fields)
{
  for (size_t i = 0; i < G_N_ELEMENTS (byte_orders); i++)
    {
      g_auto (PerfBytes) file = make_tracepoint (byte_orders[i]);

      ck_assert_str_eq (events_of (&file),
                        "fs:open 1 at 1: 1010 result=-2 comm=bash path=/etc pair[0]=9 pair[1]=-9\n");
    }
}
END_TEST

START_TEST (simpleperfs_split_record_brings_kernel_symbols)
{
  static const char kallsyms[] = "ffffffff81000000 T start\nffffffff82000000 d data\n0 T hidden";
  g_auto (PerfBytes) file = perf_bytes_new_with_event (G_BYTE_ORDER, cycles_with (0));
  g_auto (PerfBytes) inner = perf_bytes_new (G_BYTE_ORDER);

  begin_record (&inner, SIMPLEPERF_KERNEL_SYMBOLS, 0);
  put_string (&inner, kallsyms);
  end_record (&inner);
  for (guint at = 0; at < inner.bytes->len; at += 10)
    {
      begin_record (&file, SIMPLEPERF_SPLIT, 0);
      g_byte_array_append (file.bytes, inner.bytes->data + at, MIN (10, inner.bytes->len - at));
      end_record (&file);
    }
  put_empty_record (&file, SIMPLEPERF_SPLIT_END);
  ck_assert_str_eq (events_of (&file), "symbol start at ffffffff81000000\n");
}
END_TEST

START_TEST (what_is_not_read_is_named)
{
  g_auto (PerfBytes) file = perf_bytes_new_pipe (G_BYTE_ORDER);
  const PerfAttr attr = cycles_with (0);

  assert_contains (error_from_array (file.bytes), "ends before it describes an event");
  put_attr_record (&file, &attr, 1);
  put_word_record (&file, PERF_TOOL_AUXTRACE, 0, 16, 0, 0, 0, 0);
  put_words (&file, UINT64_MAX, UINT64_MAX);
  put_empty_record (&file, 99);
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
    make_file_layout (G_BIG_ENDIAN, BOTH_FEATURES),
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
