#include "lib/formats/format.h"

#include "lib/analysis/extract.h"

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
    &format_perf_script,
    &format_trace_text,
    &format_folded,
    &format_pprof,
    &format_svg,
    NULL,
  };

  return formats;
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
