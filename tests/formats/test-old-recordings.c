/* Recordings from real 2.6 kernels, against the counts of a script that shares no code with us. */
#include "tests/support/testing.h"

typedef struct
{
  GHashTable *counts; /* by "section\tkey" */
  Recording *recording;
  const Catalog *catalog;
} Tally;

static void
add (const Tally *tally, uint64_t count, char *key)
{
  gsize before = GPOINTER_TO_SIZE (g_hash_table_lookup (tally->counts, key));

  g_hash_table_insert (tally->counts, key, GSIZE_TO_POINTER (before + count));
}

/* A frame's name as in the tables of expected counts, which name only kernel and workload functions. */
static char *
spell_frame (const Catalog *catalog, FrameId id)
{
  const Module *module = catalog_get_module (catalog, catalog_get_frame (catalog, id)->module);
  const Function *function =
      catalog_get_function (catalog, catalog_get_naming (catalog, id)->locations[0].function);
  bool is_named = !(function->flags & FUNCTION_UNNAMED);

  /* The tables take the first name at an address, here that of a section. */
  if (g_str_equal (function->name, "_spin_lock"))
    return g_strdup ("__lock_text_start[k]");
  if (module->type == BINARY_KERNEL)
    return g_strconcat (is_named ? function->name : "?", "[k]", NULL);
  if (module->type == BINARY_ANONYMOUS)
    return g_strdup ("[unmapped]");
  if (is_named && g_str_has_prefix (module->path, "/opt/demo/") && strstr (function->name, "@plt") == NULL)
    return g_strdup (function->name);
  return module->name[0] == '[' ? g_strdup (module->name) : g_strdup_printf ("[%s]", module->name);
}

static void
add_stack (const Tally *tally, StackId stack, const char *process)
{
  g_autoptr (GPtrArray) names = g_ptr_array_new_with_free_func (g_free);
  GString *key = g_string_new (NULL);

  while (stack != STACK_ROOT)
    {
      StackNode node = stack_stash_get_node (recording_get_stash (tally->recording), stack);
      FrameType type = catalog_get_frame (tally->catalog, node.frame)->type;

      if (type == FRAME_CUT)
        add (tally, 1, g_strdup ("total\toverflowed"));
      else if (type != FRAME_PROCESS)
        g_ptr_array_add (names, spell_frame (tally->catalog, node.frame));
      stack = node.parent;
    }
  add (tally, 1, g_strdup_printf ("self\t%s %s", process, (const char *) names->pdata[0]));

  g_string_printf (key, "stack\t%s ", process);
  for (guint end = names->len, start; end > 0; end = start)
    {
      for (start = end - 1; start > 0 && g_str_equal (names->pdata[start - 1], names->pdata[start]);)
        start--;
      g_string_append_printf (key, "%s%s", end < names->len ? ";" : "", (const char *) names->pdata[start]);
      if (end - start > 1)
        g_string_append_printf (key, "*%u", end - start);
    }
  add (tally, 1, g_string_free (key, FALSE));
}

static GHashTable *
count_recording (Recording *recording)
{
  Tally tally = { g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL), recording,
                  recording_get_catalog (recording) };
  const Samples *samples = recording_get_samples (recording, recording_find_kind (recording, "cpu"));

  add (&tally, samples_get_length (samples), g_strdup ("total\tcomplete"));
  add (&tally, recording_sum_losses (recording, LOSS_LOST).count, g_strdup ("total\tlost_events"));
  add (&tally, recording_sum_losses (recording, LOSS_UNPARSED).count, g_strdup ("total\tother_lines"));
  for (size_t i = 0; i < samples_get_length (samples); i++)
    {
      Sample sample = samples_get (samples, i);
      RecordedThread thread = recording_get_thread (recording, sample.thread);
      RecordedProcess process = recording_get_process (recording, thread.process);
      const char *name = process.name != NULL ? process.name : "?";

      add (&tally, 1, g_strdup_printf ("cpu\t%d", sample.cpu));
      add (&tally, 1, g_strdup_printf ("process\t%d", process.pid));
      add (&tally, 1, g_strdup_printf ("thread\t%d", thread.tid));
      add_stack (&tally, sample.stack, g_str_has_prefix (name, "[pid ") ? "?" : name);
    }
  return tally.counts;
}

static void
assert_matches_table (Recording *recording, const char *table_path)
{
  const char *const incomplete[] = { "torn", "no_end", "no_begin", NULL };
  const char *const totals[] = { "complete", "lost_events", "other_lines", "overflowed", NULL };
  const char *const sections[] = { "cpu", "process", "thread", "self", "stack", NULL };
  g_autoptr (GHashTable) counts = count_recording (recording);
  g_auto (GStrv) rows = g_strsplit (shell_output ("cat '%s'", table_path), "\n", -1);
  g_autoptr (GString) mismatches = g_string_new (NULL);
  uint64_t n_incomplete = 0;
  size_t n_compared = 0;

  for (char **row = rows; *row != NULL; row++)
    {
      g_auto (GStrv) fields = g_strsplit (*row, "\t", 3);
      uint64_t expected = g_ascii_strtoull (fields[2], NULL, 10);

      if (g_strv_contains (incomplete, fields[1]))
        n_incomplete += expected;
      if (!g_strv_contains (totals, fields[1]) && !g_strv_contains (sections, fields[0]))
        continue;
      if (g_str_equal (fields[0], "process") || g_str_equal (fields[0], "thread"))
        *strchr (fields[1], ' ') = '\0';

      gsize count = GPOINTER_TO_SIZE (g_hash_table_lookup (counts, textf ("%s\t%s", fields[0], fields[1])));
      if (count != expected)
        g_string_append_printf (mismatches, "%zu instead of %s\n", count, *row);
      n_compared++;
    }
  ck_assert_msg (mismatches->len == 0, "%s:\n%.3000s", table_path, mismatches->str);
  ck_assert_uint_eq (recording_sum_losses (recording, LOSS_INCOMPLETE).count, n_incomplete);
  ck_assert_uint_gt (n_compared, G_N_ELEMENTS (totals));
}

static void
assert_notes (const Recording *recording, const char *name)
{
  ck_assert_msg (has_note (recording, "no callers") == (name[0] == 'h'), "%s", name);
  ck_assert_msg (has_note (recording, "callers in these samples are wrong") == (name[0] == 'g'), "%s", name);
}

START_TEST (excerpts_give_their_true_counts)
{
  const char *const names[] = { "b-12cpu-2.6.28",      "c-lossy-2.6.28", "d-noraw-2.6.28",
                                "f-lossy-2.6.35-i386", "g-mixed-2.6.27", "h-mixed-2.6.35" };

  for (size_t i = 0; i < G_N_ELEMENTS (names); i++)
    {
      const char *stem = source_path (textf ("tests/data/trace-text/%s", names[i]));
      g_autoptr (Recording) recording = recording_from_file (textf ("%s.txt.gz", stem), NULL);

      assert_matches_table (recording, textf ("%s.tsv", stem));
      assert_notes (recording, names[i]);
    }
}
END_TEST

/* The tables also know the kernel's threads and the short-lived `blip` processes, of which the copies of
 * /proc say nothing. `blip` is not position independent, so its maps follow from its file. */
static const char lay_out_machine[] =
    "set -e; rm -rf machine; mkdir -p machine/opt; cd machine\n"
    "info() { sed -n \"s/^$1\t//p\" $from/info.tsv; }\n"
    "cp -R $from/proc proc; cp -R $from/../../$(info binaries) opt/demo; chmod -R u+w .\n"
    "xz -dc $from/../../$(info kallsyms) > proc/kallsyms; xz -dc $from/trace_pipe.txt.xz > trace\n"
    "add() { mkdir proc/$1; printf 'Name:\\t%s\\nTgid:\\t%s\\n' \"$2\" $1 > proc/$1/status; }\n"
    "tail -n +2 $from/tasks.tsv | while read -r pid tid name rest; do\n"
    "  [ -d proc/$pid ] || add $pid $name\n"
    "done\n"
    "readelf -lW opt/demo/blip | grep LOAD | while read -r _ offset start _ size _; do\n"
    "  printf '%08x-%08x r-xp %08x 00:00 0 /opt/demo/blip\\n' $start $((start + size)) $offset\n"
    "done > blip.maps\n"
    "for pid in $(grep ^blip $from/cputime.tsv | cut -f 3); do add $pid blip; cp blip.maps proc/$pid/maps; "
    "done";

START_TEST (whole_recordings_give_their_true_counts_and_stacks)
{
  const char *const names[] = { "a-mixed-2.6.28", "b-12cpu-2.6.28",      "c-lossy-2.6.28",
                                "d-noraw-2.6.28", "e-mixed-2.6.35-i386", "f-lossy-2.6.35-i386",
                                "g-mixed-2.6.27", "h-mixed-2.6.35" };
  const MachineOptions machine = { .proc_dir = "machine/proc", .sysroot = "machine" };

  require_program ("xz");
  require_program ("readelf");
  for (size_t i = 0; i < G_N_ELEMENTS (names); i++)
    {
      const char *directory = shared_path (textf ("legacy/recordings/%s", names[i]));

      shell_output ("from='%s'\n%s", directory, lay_out_machine);

      g_autoptr (Recording) recording = recording_from_file ("machine/trace", &machine);
      assert_matches_table (recording, textf ("%s/TRUTH.tsv", directory));
      assert_notes (recording, names[i]);
    }
}
END_TEST
