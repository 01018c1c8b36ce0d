#include "lib/analysis/marks.h"

static int
compare_starts (gconstpointer first, gconstpointer second, gpointer recording)
{
  const int64_t a = recording_get_mark (recording, *(const uint32_t *) first)->start_ns;
  const int64_t b = recording_get_mark (recording, *(const uint32_t *) second)->start_ns;

  return (a > b) - (a < b);
}

/* Converts filters by ProcessId or ThreadId to filters by pid or tid, which is all that a mark has. */
static Selection *
translate_filters (const Recording *recording, const Selection *selection)
{
  Selection *translated = selection_copy (selection);

  for (guint i = 0; i < translated->filters->len; i++)
    {
      ThreadFilter *filter = &g_array_index (translated->filters, ThreadFilter, i);

      if (filter->type == FILTER_PROCESS)
        *filter = (ThreadFilter){ FILTER_PID, recording_get_process (recording, (ProcessId) filter->id).pid,
                                  filter->keeps };
      else if (filter->type == FILTER_THREAD)
        *filter = (ThreadFilter){ FILTER_TID, recording_get_thread (recording, (ThreadId) filter->id).tid,
                                  filter->keeps };
    }
  return translated;
}

GArray *
marks_list (const Recording *recording, const Selection *selection)
{
  const size_t n_marks = MIN (recording_get_n_marks (recording), ID_NONE);
  g_autoptr (Selection) translated = translate_filters (recording, selection);
  GArray *indices = g_array_new (FALSE, FALSE, sizeof (uint32_t));
  int64_t from_ns;
  int64_t to_ns;

  selection_get_range (selection, recording, &from_ns, &to_ns);
  for (uint32_t i = 0; i < n_marks; i++)
    {
      const Mark *mark = recording_get_mark (recording, i);

      if (mark->start_ns + mark->duration_ns >= from_ns && mark->start_ns < to_ns &&
          selection_has_ids (translated, mark->pid, mark->tid))
        g_array_append_val (indices, i);
    }
  g_array_sort_with_data (indices, compare_starts, (gpointer) recording);
  return indices;
}

int64_t
mark_get_offset_ns (const Recording *recording, const Mark *mark)
{
  int64_t origin_ns;
  int64_t end_ns;

  recording_get_span (recording, &origin_ns, &end_ns);
  return mark->start_ns - origin_ns;
}

static int64_t
measure_instant (const Recording *recording, const Mark *mark)
{
  const size_t n_marks = recording_get_n_marks (recording);
  int64_t origin_ns;
  int64_t end_ns;

  recording_get_span (recording, &origin_ns, &end_ns);
  end_ns++;
  for (size_t i = 0; i < n_marks; i++)
    {
      const Mark *other = recording_get_mark (recording, i);

      if (other->group == mark->group && other->pid == mark->pid && other->tid == mark->tid &&
          other->start_ns > mark->start_ns)
        end_ns = MIN (end_ns, other->start_ns);
    }
  return end_ns - mark->start_ns;
}

void
marks_select (const Recording *recording, const uint32_t *indices, size_t n_indices, Selection *selection)
{
  const Mark *last_instant = NULL;

  selection->from_ns = INT64_MAX;
  selection->to_ns = INT64_MIN;
  for (size_t i = 0; i < n_indices; i++)
    {
      const Mark *mark = recording_get_mark (recording, indices[i]);

      selection->from_ns = MIN (selection->from_ns, mark_get_offset_ns (recording, mark));
      selection->to_ns = MAX (selection->to_ns, mark_get_offset_ns (recording, mark) + mark->duration_ns);
      if (mark->duration_ns == 0 && (last_instant == NULL || mark->start_ns > last_instant->start_ns))
        last_instant = mark;
    }
  if (last_instant != NULL)
    {
      const int64_t end_ns =
          mark_get_offset_ns (recording, last_instant) + measure_instant (recording, last_instant);

      selection->to_ns = MAX (selection->to_ns, end_ns);
    }
  if (n_indices == 0)
    selection_clear_range (selection);
}

bool
mark_bounds_range (const Recording *recording, uint32_t index, const Selection *selection)
{
  const Mark *mark = recording_get_mark (recording, index);
  const int64_t from_ns = mark_get_offset_ns (recording, mark);
  const int64_t to_ns = from_ns + mark->duration_ns;

  return from_ns >= selection->from_ns && from_ns < selection->to_ns && to_ns <= selection->to_ns &&
         (from_ns == selection->from_ns || to_ns == selection->to_ns);
}
