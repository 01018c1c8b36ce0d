/* Lists the parts of a recording that a format cannot store. */
#include "lib/analysis/folding.h"
#include "lib/formats/format.h"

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

/* What the recording contains for the kind `only`, or for all kinds if it is ID_NONE. */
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
    { FORMAT_KEEPS_COUNTERS, "counters" },     { FORMAT_KEEPS_PLUMBING, "the runtime's own frames" },
  };
  const Measure measure =
      selection != NULL ? selection_find_measure (selection, recording) : measure_find (recording, NULL);
  const FormatKeeps folded = folding_for (recording, selection).is_active ? FORMAT_KEEPS_PLUMBING : 0;
  const KindId only = selection != NULL && selection_names_kind (selection) ? measure.id : ID_NONE;
  const FormatKeeps dropped = (find_contents (recording, only) | folded) & ~self->keeps;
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
