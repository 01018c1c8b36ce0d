#include "tests/support/io-calls.h"

#include "lib/capture/bpf/programs.h"

void
require_kernel_io (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (KernelPrograms) programs =
      kernel_programs_new (&(SourceOptions){ 0 }, 1 << PRODUCER_TIMER, 1, &error);

  if (programs == NULL)
    skip_test ("no eBPF programs can be loaded: %s", error->message);
  require_tracepoints ();
}

bool
has_used_ebpf (const Recording *recording)
{
  return g_strcmp0 (recording_find_fact (recording, FACT_UNWIND), "kernel") == 0;
}

static bool
is_fault (const Samples *calls, size_t index)
{
  return g_str_equal (samples_get_extra (calls, index, IO_EXTRA_CALL).text, "fault");
}

const char *
path_of (const char *name)
{
  g_autofree char *directory = g_get_current_dir ();

  return name == NULL || name[0] == '/' ? name : textf ("%s/%s", directory, name);
}

FileCalls
calls_of (Recording *recording, const char *name)
{
  g_autoptr (Selection) all = selection_new ();
  g_autoptr (GArray) files = file_calls_list (recording, all);
  const char *path = path_of (name);
  FileCalls sum = { 0 };

  for (guint i = 0; i < files->len; i++)
    {
      const FileCalls *file = &g_array_index (files, FileCalls, i);

      if (g_strcmp0 (file->path, path) != 0 &&
          (has_used_ebpf (recording) || g_strcmp0 (file->path, name) != 0))
        continue;
      sum.n_calls += file->n_calls;
      sum.n_errors += file->n_errors;
      sum.time_ns += file->time_ns;
      sum.read_bytes += file->read_bytes;
      sum.written_bytes += file->written_bytes;
    }
  return sum;
}

const char *
list_calls (const Recording *recording)
{
  const Samples *calls = samples_of_kind (recording, "io");
  g_autoptr (GString) text = g_string_new (NULL);

  for (size_t i = 0; i < samples_get_length (calls); i++)
    {
      const char *path = samples_get_extra (calls, i, IO_EXTRA_PATH).text;
      g_autofree char *name = g_path_get_basename (path != NULL ? path : "?");

      if (is_fault (calls, i))
        continue;
      g_string_append_printf (text, "%s %s", samples_get_extra (calls, i, IO_EXTRA_CALL).text, name);
      for (IoExtra extra = IO_EXTRA_FLAGS; extra < N_IO_EXTRAS; extra++)
        if (samples_get_extra (calls, i, extra).number == IO_UNKNOWN)
          g_string_append (text, " -");
        else
          g_string_append_printf (text, " %" G_GINT64_FORMAT, samples_get_extra (calls, i, extra).number);
      g_string_append_c (text, '\n');
    }
  return textf ("%s", text->str);
}

void
assert_file_names (Recording *recording, const char *printed)
{
  const Samples *calls = samples_of_kind (recording, "io");
  g_autoptr (GString) found = g_string_new ("\n");
  g_auto (GStrv) lines = g_strsplit (printed, "\n", -1);

  for (size_t i = 0; i < samples_get_length (calls); i++)
    {
      const char *path = samples_get_extra (calls, i, IO_EXTRA_PATH).text;

      g_string_append_printf (
          found, "%s %s %" G_GINT64_FORMAT "\n", samples_get_extra (calls, i, IO_EXTRA_CALL).text,
          path != NULL ? path : "?",
          samples_get_extra (calls, i, is_fault (calls, i) ? IO_EXTRA_OFFSET : IO_EXTRA_RESULT).number);
    }
  ck_assert_uint_gt (g_strv_length (lines), 50);
  for (char **line = lines; *line != NULL; line++)
    ck_assert_msg (strstr (found->str, textf ("\n%s\n", *line)) != NULL, "no such call: %.300s", *line);
  ck_assert_uint_gt (weight_matching (recording, "io", ";main;.*touch_file "), 0);
  ck_assert_uint_eq (weight_under (recording, "io", "touch_memory"), 0);
}
