/* A file from a made-up later minor version of our format, which uses an unknown value in every place that
 * can have one. */
#include "lib/analysis/timeline/thread-states.h"
#include "lib/formats/stashprof/chunk-writer.h"
#include "tests/formats/fixtures.h"
#include "tests/support/stashprof-bytes.h"

enum
{
  LATER_MINOR = 9,
  UNKNOWN = 40, /* as a type, a reason, a quality, a table or a column */
  UNKNOWN_FLAG = 1 << 20,
  START_NS = 1000000,
  STEP_NS = 1000000,
};

/* clang-format off */
enum { KIND_CPU, KIND_WAIT, KIND_ENERGY };
enum { MODULE_APP, MODULE_SCRIPT };
enum { AT_PROCESS, AT_MAIN, AT_BYTECODE, AT_SCRIPT, AT_NAMELESS, AT_CUT };
/* clang-format on */

#define CPU_STACKS                                                                                           \
  "app;[truncated];main 1\napp;main 1\napp;main;handler;helper_[i] 1\napp;main;handler;helper_[i];render "   \
  "1\n"                                                                                                      \
  "app;main;handler;helper_[i];render;[unknown] 1"

/* A cell is a number, or text after a quote: "3 'name". Each row also gets a column that is not known. */
static void
add_row (ChunkWriter *chunks, TableId table, const char *row)
{
  g_auto (GStrv) cells = g_strsplit (row, " ", -1);

  chunk_writer_add_row (chunks, table);
  for (uint32_t column = 0; cells[column] != NULL; column++)
    if (cells[column][0] == '\'')
      chunk_writer_put_text (chunks, column, cells[column] + 1);
    else
      chunk_writer_put (chunks, column, g_ascii_strtoull (cells[column], NULL, 10));
  chunk_writer_put_text (chunks, MAX_COLUMNS - 1, "later");
}

static void
add_kind (ChunkWriter *chunks, const KindInfo *kind)
{
  add_row (chunks, TABLE_KINDS,
           textf ("'%s '%s 1 %u %u", kind->name, kind->unit, kind->flags | UNKNOWN_FLAG, kind->n_extras));
  for (uint32_t i = 0; i < kind->n_extras; i++)
    {
      chunk_writer_put_text (chunks, KINDS_EXTRA_NAME, kind->extras[i].name);
      chunk_writer_put (chunks, KINDS_EXTRA_TYPE, kind->extras[i].type);
    }
}

static void
add_code (ChunkWriter *chunks, uint32_t bytecode_module)
{
  static const char *const functions[] = { "'main 0 1 0 32", "'handler 0 2 0 0", "'helper 0 2 2 0",
                                           "'render 0 2 1048576 0" };

  add_row (chunks, TABLE_MODULES, "0 '/nowhere/app 0 0");
  add_row (chunks, TABLE_MODULES, textf ("%d '/nowhere/page.tmpl '00112233 0", UNKNOWN));
  add_row (chunks, TABLE_FRAMES, "3 0 0");
  add_row (chunks, TABLE_FRAMES, "0 1 32");
  add_row (chunks, TABLE_FRAMES, textf ("%d %u 2", UNKNOWN, bytecode_module + 1));
  add_row (chunks, TABLE_FRAMES, textf ("0 %d 2", MODULE_SCRIPT + 1));
  add_row (chunks, TABLE_FRAMES, textf ("%d 0 2", UNKNOWN + 1));
  add_row (chunks, TABLE_FRAMES, textf ("4 0 %d", 2 * (UNKNOWN - 19)));
  for (int frame = AT_PROCESS; frame <= AT_NAMELESS; frame++)
    add_row (chunks, TABLE_NODES, textf ("0 %d", frame));
  add_row (chunks, TABLE_NODES, textf ("2 %d", AT_CUT));
  add_row (chunks, TABLE_NODES, textf ("0 %d", AT_MAIN));
  for (size_t i = 0; i < G_N_ELEMENTS (functions); i++)
    add_row (chunks, TABLE_FUNCTIONS, functions[i]);
  add_row (chunks, TABLE_NAMINGS, "2 2 1 0");
  add_row (chunks, TABLE_NAMINGS, textf ("2 %d 2 1", UNKNOWN));
  chunk_writer_put (chunks, NAMINGS_FUNCTION, 2);
  add_row (chunks, TABLE_NAMINGS, "2 3 1 3");
}

static void
add_samples (ChunkWriter *chunks)
{
  static const int cpu_stacks[] = { 2, 3, 4, 5, 7 };

  for (size_t i = 0; i < G_N_ELEMENTS (cpu_stacks); i++)
    add_row (chunks, TABLE_SAMPLES, textf ("%d 0 %d %d 1", KIND_CPU, 2 * cpu_stacks[i], 2 * STEP_NS));
  chunk_writer_end_table (chunks);
  add_row (chunks, TABLE_SAMPLES, textf ("%d 0 4 %d 1 %d", KIND_WAIT, 2 * 5 * STEP_NS, 5 * STEP_NS));
  chunk_writer_put_text (chunks, SAMPLES_FIRST_EXTRA + WAIT_EXTRA_STATE, "frozen");
  chunk_writer_put_change (chunks, SAMPLES_FIRST_EXTRA + WAIT_EXTRA_COUNT, 1);
  chunk_writer_end_table (chunks);
  add_row (chunks, TABLE_SAMPLES, textf ("%d 0 6 0 0 12", KIND_ENERGY));
  chunk_writer_put_text (chunks, SAMPLES_FIRST_EXTRA, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff");
  chunk_writer_put_text (chunks, SAMPLES_FIRST_EXTRA + 1, "gpu");
}

/* `bytecode_module` is the module id of the frame with the unknown type. */
static GByteArray *
make_later_file (uint32_t bytecode_module)
{
  static const ExtraInfo extras[] = { { "curve", (ExtraType) UNKNOWN }, { "rail", EXTRA_TEXT } };
  GByteArray *file = g_byte_array_new ();
  g_autoptr (Output) output = output_new_for_bytes (file);
  ChunkWriter *chunks = chunk_writer_new (output);

  add_row (chunks, (TableId) UNKNOWN, "1 2 3");
  add_row (chunks, TABLE_FACTS, "'engine 'quantum");
  add_row (chunks, TABLE_SPANS, textf ("%d %d", START_NS, 10 * STEP_NS));
  add_kind (chunks, &kind_cpu);
  add_kind (chunks, &kind_wait);
  add_kind (chunks, &(KindInfo){ "energy", "joules", 1, KIND_HAS_WEIGHT, G_N_ELEMENTS (extras), extras });
  add_row (chunks, TABLE_PROCESSES, "0 0 20 2 0 0 'app");
  add_row (chunks, TABLE_THREADS, "0 0 20 0 0 'app");
  add_code (chunks, bytecode_module);
  add_samples (chunks);
  add_row (chunks, TABLE_COUNTERS, "'power 'watts 0");
  add_row (chunks, TABLE_VALUES, textf ("0 %d 0", 2 * START_NS));
  add_row (chunks, TABLE_LOSSES, textf ("%d 0 %d 2 3", UNKNOWN, START_NS + 1));
  chunk_writer_flush (chunks);
  chunk_writer_free (chunks);
  ck_assert (output_finish (output, NULL));
  stashprof_add_chunk (file, "NEWS", "anything", 8);
  stashprof_add_chunk (file, CHUNK_DONE, "", 0);
  stashprof_set_minor_version (file, LATER_MINOR);
  return file;
}

static const char *
query (const char *arguments, const char *filter)
{
  return shell_output ("stashprof-cli %s --json | jq -c '%s'", arguments, filter);
}

/* Checks what the commands show for a file that holds `n` copies of the recording of make_later_file(). */
static void
assert_degraded (const char *path, int n)
{
  const char *info = textf ("info %s", path);

  ck_assert_str_eq (shell_output ("stashprof-cli convert %s --to folded -o - | sed 's/ %d$/ 1/'", path, n),
                    CPU_STACKS);
  ck_assert_str_eq (query (info, "[.samples, .truncated, .lost, .other_losses, .events.energy]"),
                    textf ("[%d,%d,0,%d,%d]", 5 * n, n, 2 * n, n));
  ck_assert_str_eq (
      query (info, "[.trust.doubts[] | [.type, .percent, (.cause | test(\"later version\"))]]"),
      "[[\"lost\",30,true],[\"stackless\",20,false],[\"broken\",20,true],[\"unnamed\",20,false]]");
  ck_assert_str_eq (query (textf ("report %s", path), ".functions[] | select(.name == \"render\").module"),
                    "\"page.tmpl\"");
  assert_contains (shell_output ("stashprof-cli report %s -e wait --by state", path), "frozen");
  assert_contains (shell_output ("stashprof-cli report %s --by rail", path), textf ("%d joules", 12 * n));
  assert_contains (run_shell ("stashprof-cli report %s --by curve", path).err, "cannot sum");
  assert_contains (run_shell ("stashprof-cli report %s", path).err, "in version 1.9 of the format");
  assert_contains (query (info, ".notes"), "The field curve of energy");
}

START_TEST (unknown_values_degrade_and_survive_saving_and_merging)
{
  g_autoptr (GByteArray) file = make_later_file (MODULE_APP);

  ck_assert (g_file_set_contents ("later", (const char *) file->data, file->len, NULL));
  assert_degraded ("later", 1);
  shell_output ("stashprof-cli convert later -o again.stashprof");
  assert_degraded ("again.stashprof", 1);
  shell_output ("stashprof-cli merge later again.stashprof -o merged.stashprof");
  assert_degraded ("merged.stashprof", 2);
  shell_output ("cat later again.stashprof > joined");
  assert_degraded ("joined", 2);
  ck_assert_str_eq (query ("diff later again.stashprof", "[.changed, .total.ratio]"), "[0,1]");
  assert_contains (shell_output ("stashprof-cli diff later later --per run"), "its amounts may be too low");
}
END_TEST

START_TEST (a_value_of_unknown_meaning_is_not_taken_for_an_offset)
{
  g_autoptr (GByteArray) file = make_later_file (MODULE_APP);
  g_autoptr (Recording) recording = recording_from_array (file);
  const Catalog *catalog = recording_get_catalog (recording);

  for (FrameId frame = AT_BYTECODE; frame <= AT_NAMELESS; frame++)
    ck_assert_int_eq (catalog_get_frame (catalog, frame)->type, FRAME_NAME);
  ck_assert_uint_eq (catalog_get_module (catalog, MODULE_SCRIPT)->build_id.size, 0);
}
END_TEST

START_TEST (every_format_gets_all_of_its_samples)
{
  g_autoptr (GByteArray) file = make_later_file (MODULE_APP);
  g_autoptr (Recording) recording = recording_from_array (file);

  for (const Format *const *format = formats_get_all (); *format != NULL; format++)
    {
      g_autoptr (GByteArray) bytes = (*format)->write != NULL ? bytes_of (recording, *format) : NULL;

      if (bytes == NULL || (*format)->read == NULL)
        continue;

      g_autoptr (Recording) copy = recording_from_array (bytes);

      ck_assert_msg (recording_count_samples (copy, NULL) == 5, "%s", (*format)->name);
      if ((*format)->keeps & FORMAT_KEEPS_NAMES)
        assert_contains (textf ("%s: %s", (*format)->name, folded_of (copy, NULL)),
                         ";handler;helper_[i];render 1");
    }
}
END_TEST

START_TEST (the_timeline_shows_an_unknown_loss_and_does_not_guess_a_state)
{
  g_autoptr (GByteArray) file = make_later_file (MODULE_APP);
  g_autoptr (Recording) recording = recording_from_array (file);
  g_autoptr (GArray) opened = g_array_new (false, false, sizeof (uint64_t));
  g_autoptr (Tracks) tracks = tracks_new (recording, NULL, opened);
  g_autoptr (Activity) activity =
      activity_new (recording, tracks, &(ActivityWindow){ 0, INT64_MAX, 9, 0, 9 }, NULL);
  g_autoptr (ThreadStates) states = thread_states_new (recording, tracks, activity, NULL);
  uint32_t row = 0;

  while (g_array_index (tracks->rows, Track, row).type != TRACK_PROCESS)
    row++;

  g_autofree char *text = thread_states_describe (states, row, (uint32_t) (7 * STEP_NS / activity->bin_ns));

  ck_assert_uint_eq (activity->n_lost, 3);
  assert_contains (text, "Other 100%\nA wait of 5.00 ms, frozen");
}
END_TEST

START_TEST (a_bad_id_is_damage_in_any_version)
{
  g_autoptr (GByteArray) file = make_later_file (MODULE_SCRIPT + 1);

  assert_contains (error_from_array (file), "its table of frames");
}
END_TEST

static GByteArray *
make_file_with_waker (int64_t waker_stack)
{
  GByteArray *file = g_byte_array_new ();
  g_autoptr (Output) output = output_new_for_bytes (file);
  ChunkWriter *chunks = chunk_writer_new (output);

  add_row (chunks, TABLE_SPANS, textf ("%d %d", START_NS, 10 * STEP_NS));
  add_kind (chunks, &kind_wait_with_waker_stack);
  add_row (chunks, TABLE_PROCESSES, "0 0 20 2 0 0 'app");
  add_row (chunks, TABLE_THREADS, "0 0 20 0 0 'app");
  add_code (chunks, MODULE_APP);
  add_row (chunks, TABLE_SAMPLES, textf ("0 0 4 %d 1 %d", 2 * START_NS, STEP_NS));
  chunk_writer_put_change (chunks, SAMPLES_FIRST_EXTRA + WAIT_EXTRA_WAKER_STACK, waker_stack);
  chunk_writer_flush (chunks);
  chunk_writer_free (chunks);
  ck_assert (output_finish (output, NULL));
  stashprof_add_chunk (file, CHUNK_DONE, "", 0);
  return file;
}

START_TEST (a_second_stack_must_be_a_node)
{
  g_autoptr (GByteArray) last = make_file_with_waker (7);
  g_autoptr (GByteArray) beyond = make_file_with_waker (8);
  g_autoptr (GByteArray) negative = make_file_with_waker (-1);
  g_autoptr (Recording) recording = recording_from_array (last);

  assert_contains (folded_of (recording, KIND_WAKER), "app;[truncated];main ");
  assert_contains (error_from_array (beyond), "its table of samples");
  assert_contains (error_from_array (negative), "its table of samples");
}
END_TEST
