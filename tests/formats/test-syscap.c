/* Captures that Debian's library cannot make: big-endian, of later versions, damaged. They are built
 * byte by byte, without the reader's constants. */

#define ZLIB_CONST
#include <zlib.h>

#include "tests/formats/fixtures.h"
#include "tests/support/capture.h"
#include "tests/support/corpus.h"

#define KERNEL ((uint64_t) -128)
#define USER ((uint64_t) -512)

static void
add_process (Capture *self, const char *command_line)
{
  capture_begin (self, 4, 7, 1);
  capture_put_text (self, command_line, 0);
  capture_end (self);
}

static void
add_map (Capture *self, int64_t time_ns, const char *path, const char *build_id)
{
  capture_begin (self, 3, 7, time_ns);
  capture_put (self, 0x1000, 8);
  capture_put (self, 0x2000, 8);
  capture_put (self, 0x300, 8);
  capture_put (self, 0, 8);
  capture_put_text (self, path, 0);
  capture_put_text (self, build_id, 0);
  capture_end (self);
}

/* The addresses end with a 0. */
static void
add_sample (Capture *self, int64_t time_ns, const uint64_t *addresses)
{
  guint count = 0;

  capture_begin (self, 2, 7, time_ns);
  capture_put (self, 0, 8);
  for (; addresses[count] != 0; count++)
    capture_put (self, addresses[count], 8);
  capture_set (self, self->frame_start + 24, count, 2);
  capture_end (self);
}

static void
add_gzipped (Capture *self, const char *path, const void *bytes, size_t size)
{
  uint8_t packed[60000];
  z_stream stream = {
    .next_in = bytes, .avail_in = (uInt) size, .next_out = packed, .avail_out = sizeof packed
  };

  ck_assert_int_eq (deflateInit2 (&stream, 9, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY), Z_OK);
  ck_assert_int_eq (deflate (&stream, Z_FINISH), Z_STREAM_END);
  deflateEnd (&stream);

  const guint ends[] = { 0, 10, (guint) stream.total_out };

  for (int chunk = 0; chunk < 2; chunk++)
    {
      capture_begin (self, 13, -1, 1);
      capture_put (self, chunk == 0 ? 0 : self->is_big ? 0x8000 : 1, 2);
      capture_put (self, ends[chunk + 1] - ends[chunk], 2);
      capture_put_text (self, path, 256);
      g_byte_array_append (self->bytes, packed + ends[chunk], ends[chunk + 1] - ends[chunk]);
      capture_end (self);
    }
}

/* `main` is from 0x1000 up to 0x1010, and `work` up to 0x1020. */
static void
add_symbols (Capture *self)
{
  g_auto (Capture) table = { g_byte_array_new (), self->is_big, 0 };

  for (uint64_t i = 0; i < 2; i++)
    {
      capture_put (&table, 0x1000 + 16 * i, 8);
      capture_put (&table, 0x1010 + 16 * i, 8);
      capture_put (&table, 7, 4);
      capture_put (&table, 96 + 5 * i, 4);
      capture_put (&table, 0, 8);
    }
  capture_put_text (&table, "", 32);
  capture_put_text (&table, "main", 0);
  capture_put_text (&table, "work", 0);
  add_gzipped (self, "__symbols__.gz", table.bytes->data, table.bytes->len);
}

static void
add_counter (Capture *self)
{
  capture_begin (self, 9, -1, 50);
  capture_put (self, 1, 2);
  capture_put_text (self, "", 6);
  capture_put (self, 0x10203, 4);
  capture_put_text (self, "", 28);
  capture_put (self, UINT64_C (0x4004000000000000), 8);
  capture_put_text (self, "", 56);
  capture_end (self);

  capture_begin (self, 8, -1, 60);
  capture_put (self, 1, 2);
  capture_put_text (self, "", 6);
  capture_put_text (self, "Disk", 32);
  capture_put_text (self, "Reads", 32 + 52);
  capture_put (self, 0x10203, 3);
  capture_put (self, 1, 1);
  capture_put (self, 0, 8);
  capture_end (self);
}

static Capture
example (bool is_big, bool has_symbols)
{
  static const char kallsyms[] = "ffffffff81000000 T read\nffffffff81000100 d data\n"
                                 "ffffffffc0000000 t probe\t[disk]\n";
  Capture self = capture_new (is_big);

  add_process (&self, "/missing/prog --fast");
  add_map (&self, 2, "/missing/prog", "@0102ff");
  add_sample (&self, 20,
              (uint64_t[]){ KERNEL, 0xffffffffc0000008, 0xffffffff81000180, USER, 0x1010, 0x1008, 0 });
  add_sample (&self, 10, (uint64_t[]){ 0x1800, 0x1020, 0 });
  add_counter (&self);
  add_gzipped (&self, "/proc/kallsyms.gz", kallsyms, strlen (kallsyms));
  if (has_symbols)
    add_symbols (&self);
  return self;
}

START_TEST (the_corpus_file_gives_its_figures)
{
  g_autoptr (GPtrArray) files = corpus_list ("syscap");
  const CorpusFile *file = files->pdata[0];
  g_autoptr (Recording) recording = recording_from_file (file->path, NULL);

  corpus_assert (file, recording_count_samples (recording, NULL), "frames");
  ck_assert_str_eq (recording_find_fact (recording, FACT_STARTED), corpus_find (file, "capture time"));
}
END_TEST

START_TEST (embedded_symbols_give_names_in_either_byte_order)
{
  for (int is_big = 0; is_big < 2; is_big++)
    {
      g_auto (Capture) capture = example (is_big, true);
      g_autoptr (Recording) recording = recording_from_array (capture.bytes);

      ck_assert_str_eq (folded_of (recording, NULL),
                        "prog;main;work;read_[k];probe_[k] 1\nprog;work;prog+0xb00 1\n");
      ck_assert_str_eq (recording_get_process (recording, 0).command_line, "/missing/prog --fast");
      ck_assert_str_eq (recording_get_counter (recording, 0)->name, "Reads");
      ck_assert_double_eq (recording_get_counter_value (recording, 0)->value, 2.5);
      ck_assert_uint_eq (recording_get_n_notes (recording), 0);
    }
}
END_TEST

START_TEST (without_symbols_frames_are_offsets_in_builds)
{
  g_auto (Capture) capture = example (false, false);
  g_autoptr (Recording) recording = recording_from_array (capture.bytes);
  g_autofree char *build_id =
      build_id_to_hex (&catalog_get_module (recording_get_catalog (recording), 0)->build_id);

  ck_assert_str_eq (folded_of (recording, NULL),
                    "prog;prog+0x308;prog+0x310;read_[k];probe_[k] 1\nprog;prog+0x320;prog+0xb00 1\n");
  ck_assert_str_eq (build_id, "0102ff");
}
END_TEST

START_TEST (a_sample_takes_the_mapping_of_its_time_or_else_the_first)
{
  g_auto (Capture) capture = capture_new (false);

  add_process (&capture, "p");
  add_sample (&capture, 50, (uint64_t[]){ 0x1003, 0 });
  add_map (&capture, 40, "/missing/second", "");
  add_sample (&capture, 30, (uint64_t[]){ 0x1002, 0 });
  add_map (&capture, 20, "/missing/first", "");
  add_sample (&capture, 10, (uint64_t[]){ 0x1001, 0 });

  g_autoptr (Recording) recording = recording_from_array (capture.bytes);

  ck_assert_str_eq (folded_of (recording, NULL), "p;first+0x301 1\np;first+0x302 1\np;second+0x303 1\n");
}
END_TEST

START_TEST (frames_are_sorted_across_batches)
{
  enum
  {
    N_SAMPLES = 20011,
    DEPTH = 100
  };
  g_auto (Capture) capture = capture_new (false);
  uint64_t stack[DEPTH + 1] = { 0 };

  for (int i = 0; i < DEPTH; i++)
    stack[i] = 0x1000;
  for (int64_t i = 0; i < N_SAMPLES; i++)
    add_sample (&capture, i * 7919 % N_SAMPLES, stack);

  g_autoptr (Recording) recording = recording_from_array (capture.bytes);
  const Samples *samples = recording_get_samples (recording, 0);
  size_t n_in_place = 0;

  for (size_t i = 0; i < samples_get_length (samples); i++)
    n_in_place += samples_get (samples, i).time_ns == (int64_t) i;
  ck_assert_uint_eq (n_in_place, N_SAMPLES);
}
END_TEST

START_TEST (what_is_left_out_is_counted_or_named)
{
  g_auto (Capture) capture = capture_new (false);

  add_sample (&capture, 1, (uint64_t[]){ 0x1000, 0 });
  capture_set (&capture, capture.frame_start + 24, 500, 2);
  capture_begin (&capture, 17, 7, 2);
  capture_end (&capture);
  capture_begin (&capture, 99, 7, 2);
  capture_end (&capture);
  add_sample (&capture, 3, (uint64_t[]){ 0x1000, 0 });
  add_sample (&capture, 4, (uint64_t[]){ 0x1000, 0 });
  capture_set (&capture, capture.frame_start, 3, 2);

  g_autoptr (Recording) recording = recording_from_array (capture.bytes);

  ck_assert_uint_eq (recording_count_samples (recording, NULL), 1);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_UNPARSED).n_samples, 1);
  ck_assert (has_note (recording, "D-Bus"));
  ck_assert (has_note (recording, "unknown type 99"));
  ck_assert (has_note (recording, "damaged at byte 384"));
}
END_TEST

START_TEST (an_embedded_file_unpacks_within_the_limit_on_memory)
{
  g_auto (Capture) capture = capture_new (false);
  g_autofree char *blank_lines = g_strnfill (8 << 20, '\n');

  add_gzipped (&capture, "/proc/kallsyms.gz", blank_lines, 8 << 20);
  ck_assert_ptr_null (error_from_array (capture.bytes));
  g_setenv ("STASHPROF_MAX_MEMORY_MIB", "8", TRUE);
  assert_contains (error_from_array (capture.bytes), "the limit of 8 MiB");
}
END_TEST

START_TEST (a_bad_header_is_refused_with_its_cause)
{
  g_auto (Capture) capture = capture_new (false);

  assert_contains (error_from_bytes (capture.bytes->data, 100), "ends inside its header");
  capture_set (&capture, 4, 2, 1);
  assert_contains (error_from_array (capture.bytes), "version 2");
}
END_TEST

START_TEST (a_round_trip_keeps_stacks_and_weights)
{
  assert_round_trips (&format_syscap, RANDOM_WEIGHTS | RANDOM_INLINED | RANDOM_CUTS, NULL);
  assert_round_trips (&format_syscap, RANDOM_ADDRESSES | RANDOM_KINDS, NULL);
}
END_TEST

START_TEST (a_round_trip_keeps_times_threads_marks_and_counters)
{
  g_autoptr (Recording) before = random_recording_new (5, RANDOM_MARKS);
  g_autoptr (Recording) after = round_trip (before, &format_syscap);

  for (size_t i = 0; i < recording_count_samples (before, NULL); i++)
    {
      const Sample old = samples_get (recording_get_samples (before, 0), i);
      const Sample new = samples_get (recording_get_samples (after, 0), i);

      ck_assert_int_eq (new.time_ns, old.time_ns);
      ck_assert_int_eq (new.cpu, old.cpu);
      ck_assert_int_eq (recording_get_thread (after, new.thread).tid,
                        recording_get_thread (before, old.thread).tid);
    }
  ck_assert_uint_gt (recording_get_n_marks (before), 0);
  ck_assert_uint_eq (recording_get_n_marks (after), recording_get_n_marks (before));
  ck_assert_uint_eq (recording_get_n_counter_values (after), recording_get_n_marks (before));
  for (size_t i = 0; i < recording_get_n_marks (before); i++)
    {
      ck_assert_str_eq (recording_get_mark (after, i)->message, recording_get_mark (before, i)->message);
      ck_assert_int_eq (recording_get_mark (after, i)->duration_ns,
                        recording_get_mark (before, i)->duration_ns);
      ck_assert_double_eq (recording_get_counter_value (after, i)->value,
                           recording_get_counter_value (before, i)->value);
    }
}
END_TEST

START_TEST (other_weights_become_samples_in_proportion)
{
  g_autoptr (Recording) even = recording_from_text ("a 0.5\na;b 1.5\n");
  g_autoptr (Recording) huge = recording_from_text ("a 1000000000000\na;b 3000000000000\n");
  g_autoptr (Recording) even_after = round_trip (even, &format_syscap);
  g_autoptr (Recording) huge_after = round_trip (huge, &format_syscap);

  ck_assert_str_eq (folded_of (even_after, NULL), "a 0.5\na;b 1.5\n");
  ck_assert_str_eq (folded_of (huge_after, NULL), "a 1000000000000\na;b 3000000000000\n");
  ck_assert_uint_eq (samples_get_length (recording_get_samples (even_after, 0)), 4);
  ck_assert_uint_eq (samples_get_length (recording_get_samples (huge_after, 0)), 4);
  assert_keeps_kind_and_weights (&format_syscap);
}
END_TEST

START_TEST (a_stack_too_deep_for_a_frame_keeps_its_inner_end)
{
  g_autoptr (GString) line = g_string_new ("outer");

  for (int i = 0; i < 9000; i++)
    g_string_append (line, ";f");

  g_autoptr (Recording) before = recording_from_text (textf ("%s;inner 1\n", line->str));
  g_autoptr (Recording) after = round_trip (before, &format_syscap);

  ck_assert (g_str_has_prefix (folded_of (after, NULL), "[truncated];f;f;"));
  ck_assert (g_str_has_suffix (folded_of (after, NULL), ";f;inner 1\n"));
}
END_TEST

START_TEST (a_cut_file_gives_what_is_whole)
{
  assert_cuts_give_what_is_whole (&format_syscap, RANDOM_PLAIN, 256);
}
END_TEST

START_TEST (mutations_are_read_or_refused)
{
  g_autoptr (Recording) recording = random_recording_new (2, RANDOM_MARKS | RANDOM_INLINED);
  g_autoptr (GByteArray) ours = bytes_of (recording, &format_syscap);

  ck_assert_uint_gt (read_mutations (ours->data, ours->len, 1, 300), 0);
  for (uint32_t has_symbols = 0; has_symbols < 2; has_symbols++)
    {
      g_auto (Capture) capture = example (has_symbols, has_symbols);

      ck_assert_uint_gt (read_mutations (capture.bytes->data, capture.bytes->len, has_symbols, 500), 0);
    }
}
END_TEST
