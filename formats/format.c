#include "formats/format.h"

#include <string.h>

#include "analysis/extract.h"

enum
{
  SNIFF_WAIT_MS = 200,
};

const Format *const *
formats_get_all (void)
{
  static const Format *const formats[] = {
    &format_stashprof,
    &format_perf,
    &format_perf_pipe,
    &format_syscap,
    &format_sysprof_xml,
    &format_speedscope,
    &format_perfcore,
    &format_trace_text,
    &format_perf_script,
    &format_folded,
    &format_pprof,
    &format_svg,
    NULL,
  };

  return formats;
}

static const Format *
detect_among (Input *input, bool has_magic)
{
  const size_t wanted = has_magic ? FORMAT_MAGIC_BYTES : FORMAT_SNIFF_BYTES;
  size_t size;
  const uint8_t *bytes = input_peek (input, wanted, &size);

  size = MIN (size, FORMAT_SNIFF_BYTES);
  for (const Format *const *format = formats_get_all (); *format != NULL && size > 0; format++)
    if ((*format)->detect != NULL && (*format)->has_magic == has_magic && (*format)->detect (bytes, size))
      return *format;
  return NULL;
}

/* NULL if there is no telling yet. */
static const Format *
detect_in_lines (const uint8_t *bytes, size_t size)
{
  const uint8_t *last_end = memrchr (bytes, '\n', size);

  if (last_end == NULL)
    return NULL;
  size = (size_t) (last_end + 1 - bytes);
  for (const Format *const *format = formats_get_all (); *format != NULL; format++)
    if ((*format)->detect != NULL && !(*format)->has_magic && (*format)->detect (bytes, size))
      return (*format)->detect_early != NULL && (*format)->detect_early (bytes, size) ? *format : NULL;
  return NULL;
}

/* NULL once there is enough for the usual way. */
static const Format *
detect_on_slow_pipe (Input *input)
{
  const Format *format = NULL;
  const uint8_t *bytes;
  size_t size;

  for (size_t n_seen = 0;
       format == NULL && !input_peek_briefly (input, FORMAT_SNIFF_BYTES, SNIFF_WAIT_MS, &bytes, &size);
       n_seen = size)
    if (size > n_seen)
      format = detect_in_lines (bytes, size);
  return format;
}

/* What people often take for a profile that we read. NULL if it is none of these. */
static const char *
describe_lookalike (const char *bytes, size_t size)
{
  static const struct
  {
    const char *start;
    const char *part; /* it may stand anywhere */
    const char *message;
  } lookalikes[] = {
    { "\177ELF", "", "it is a program, not a profile\nTo profile it: stashprof-cli record -- PROGRAM" },
    { "\3757zXZ", "", "it is compressed with xz\nUnpack it first: xz -dc FILE | stashprof-cli report -" },
    { "BZh", "", "it is compressed with bzip2\nUnpack it first: bzip2 -dc FILE | stashprof-cli report -" },
    { "PK\3\4", "", "it is a zip archive\nUnpack it first." },
    { "<", "<svg", "it is a picture, which holds no samples" },
    { "<?xml", "", "it is XML, but not a Sysprof 1.x profile" },
    { "{", "\"traceEvents\"", "it is a Chrome trace, and that format is not read" },
    { "{", "\"callFrame\"", "it is a V8 profile (.cpuprofile), and that format is not read" },
    { "{", "\"stackTable\"", "it is a Firefox Profiler file, and that format is not read" },
    { "{", "", "it is JSON, but neither a speedscope file nor a perfcore" },
    { "[{", "", "it is JSON, but neither a speedscope file nor a perfcore" },
    { "#", "\n# Total Lost Samples:",
      "it is the output of perf report, which holds no samples\nOpen the perf.data itself." },
    { "# callgrind format", "", "it is a Callgrind file, which holds calls and no stacks" },
  };

  for (; size > 0 && g_ascii_isspace (bytes[0]); size--)
    bytes++;
  if (size == 0)
    return "it has only blank lines";
  for (size_t i = 0; i < G_N_ELEMENTS (lookalikes); i++)
    if (size >= strlen (lookalikes[i].start) &&
        memcmp (bytes, lookalikes[i].start, strlen (lookalikes[i].start)) == 0 &&
        memmem (bytes, size, lookalikes[i].part, strlen (lookalikes[i].part)) != NULL)
      return lookalikes[i].message;
  return NULL;
}

static void
explain_unknown (Input *input, GError **error)
{
  size_t size;
  const char *bytes = (const char *) input_peek (input, FORMAT_SNIFF_BYTES, &size);

  if (!input_check (input, error))
    return;
  if (size == 0)
    {
      fail (error, STASHPROF_ERROR_DAMAGED,
            input_was_cut (input) ? "its compression ends before any content" : "it is empty");
      return;
    }

  const char *lookalike = describe_lookalike (bytes, size);

  fail (error, STASHPROF_ERROR_DAMAGED, "%s",
        lookalike != NULL
            ? lookalike
            : "it is not a profile in any known format\n"
              "These are read: Stashprof, perf.data, perf script, trace_pipe text, Sysprof capture and XML, "
              "folded stacks, pprof, speedscope and perfcore.");
}

static const Format *
check_built (const Format *format, GError **error)
{
  if (format->missing_library == NULL)
    return format;
  fail (error, STASHPROF_ERROR_UNSUPPORTED, "this build has no support for %s: it was made without %s",
        format->title, format->missing_library);
  return NULL;
}

const Format *
formats_detect (Input *input, GError **error)
{
  const Format *format = detect_among (input, true);

  if (format == NULL)
    format = detect_on_slow_pipe (input);
  if (format == NULL)
    format = detect_among (input, false);
  if (format != NULL)
    return check_built (format, error);
  explain_unknown (input, error);
  return NULL;
}

static size_t
match_extension (const Format *format, const char *path)
{
  size_t longest = 0;

  for (const char *const *extension = format->extensions; extension != NULL && *extension != NULL;
       extension++)
    if (strlen (path) >= strlen (*extension) &&
        g_ascii_strcasecmp (path + strlen (path) - strlen (*extension), *extension) == 0)
      longest = MAX (longest, strlen (*extension));
  return longest;
}

const Format *
formats_find_writer (const char *name, const char *path, GError **error)
{
  g_autoptr (GString) names = g_string_new (NULL);
  const Format *best = NULL;
  size_t best_length = 0;

  for (const Format *const *format = formats_get_all (); *format != NULL; format++)
    {
      const size_t length =
          name != NULL ? g_str_equal (name, (*format)->name) : match_extension (*format, path);

      if ((*format)->write == NULL && (*format)->missing_library == NULL)
        continue;
      g_string_append_printf (names, "%s%s", names->len > 0 ? ", " : "", (*format)->name);
      if (length > best_length)
        {
          best = *format;
          best_length = length;
        }
    }
  if (best != NULL)
    return check_built (best, error);
  if (name != NULL)
    fail (error, STASHPROF_ERROR_USAGE, "cannot write the format \"%s\"\nChoose one of: %s.", name,
          names->str);
  else
    fail (error, STASHPROF_ERROR_USAGE,
          "the name \"%s\" does not tell which format to write\nGive --to one of: %s.", path, names->str);
  return NULL;
}

bool
format_write (
    const Format *self, Recording *recording, const Selection *selection, Output *output, GError **error)
{
  const bool is_part =
      selection != NULL && (!selection_is_whole (selection) ||
                            (selection->kind != NULL &&
                             (self->keeps & FORMAT_KEEPS_KINDS ||
                              selection_find_measure (selection, recording).weighing != WEIGH_AS_RECORDED)));
  g_autoptr (Recording) part = is_part ? extract_selection (recording, selection) : recording_ref (recording);
  const WriteJob job = { output, part,
                         recording_find_kind (part, selection != NULL ? selection->kind : NULL) };

  return self->write (&job, error);
}

bool
format_save (const Format *self,
             Recording *recording,
             const Selection *selection,
             const char *path,
             Progress *progress,
             GError **error)
{
  g_autoptr (Output) output = output_replace (path, progress, error);

  return output != NULL && format_write (self, recording, selection, output, error) &&
         output_finish (output, error);
}

static FormatKeeps
find_named_contents (const Catalog *catalog)
{
  FormatKeeps contents = 0;

  for (FrameId frame = 0; frame < catalog_get_n_frames (catalog); frame++)
    {
      const Naming *naming = catalog_get_naming (catalog, frame);

      for (uint32_t i = 0; i < naming->n_locations; i++)
        {
          const FunctionFlags flags = catalog_get_function (catalog, naming->locations[i].function)->flags;

          contents |=
              flags & (FUNCTION_UNNAMED | FUNCTION_PROCESS | FUNCTION_MARKER) ? 0 : FORMAT_KEEPS_NAMES;
          contents |= naming->locations[i].line != 0 ? FORMAT_KEEPS_LINES : 0;
        }
    }
  return contents;
}

/* Of one kind, or with ID_NONE of all. */
static FormatKeeps
find_contents (const Recording *recording, KindId only)
{
  FormatKeeps contents = find_named_contents (recording_get_catalog (recording));
  uint32_t n_kinds = 0;

  for (KindId kind = 0; kind < recording_get_n_kinds (recording); kind++)
    {
      const Samples *samples = recording_get_samples (recording, kind);

      if (only != ID_NONE && kind != only)
        continue;
      n_kinds += samples_get_length (samples) > 0;
      contents |= samples_get_kind (samples)->flags & KIND_HAS_TIME ? FORMAT_KEEPS_TIMES : 0;
    }
  contents |= n_kinds > 1 ? FORMAT_KEEPS_KINDS : 0;
  contents |=
      recording_get_n_threads (recording) > recording_get_n_processes (recording) ? FORMAT_KEEPS_THREADS : 0;
  contents |= recording_get_n_marks (recording) > 0 ? FORMAT_KEEPS_MARKS : 0;
  contents |= recording_get_n_counters (recording) > 0 ? FORMAT_KEEPS_COUNTERS : 0;
  return contents;
}

char *
format_describe_drops (const Format *self, const Recording *recording, const Selection *selection)
{
  static const struct
  {
    FormatKeeps part;
    const char *name;
  } parts[] = {
    { FORMAT_KEEPS_KINDS, "the other kinds" }, { FORMAT_KEEPS_TIMES, "times" },
    { FORMAT_KEEPS_THREADS, "threads" },       { FORMAT_KEEPS_NAMES, "function names" },
    { FORMAT_KEEPS_LINES, "source lines" },    { FORMAT_KEEPS_MARKS, "marks" },
    { FORMAT_KEEPS_COUNTERS, "counters" },
  };
  const Measure measure =
      selection != NULL ? selection_find_measure (selection, recording) : measure_find (recording, NULL);
  const FormatKeeps dropped =
      find_contents (recording,
                     selection != NULL && selection_names_kind (selection) ? measure.id : ID_NONE) &
      ~self->keeps;
  const char *names[G_N_ELEMENTS (parts) + 1];
  size_t n_names = 0;
  GString *text;

  for (size_t i = 0; i < G_N_ELEMENTS (parts); i++)
    if (dropped & parts[i].part)
      names[n_names++] = parts[i].name;
  if (self->counts_samples && !kind_weighs_samples (measure.kind))
    names[n_names++] = "exact weights";
  if (n_names == 0)
    return NULL;

  text = g_string_new (names[0]);
  for (size_t i = 1; i < n_names; i++)
    g_string_append_printf (text, "%s%s", i + 1 < n_names ? ", " : " and ", names[i]);
  return g_string_free (text, FALSE);
}
