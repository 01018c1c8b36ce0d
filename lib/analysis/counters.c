#include "lib/analysis/counters.h"

#include <math.h>

static void
series_clear (gpointer data)
{
  g_array_unref (((CounterSeries *) data)->values);
}

GArray *
counters_list (const Recording *recording, const Selection *selection)
{
  const size_t n_values = recording_get_n_counter_values (recording);
  const uint32_t n_counters = recording_get_n_counters (recording);
  GArray *all = g_array_new (FALSE, FALSE, sizeof (CounterSeries));
  int64_t from_ns;
  int64_t to_ns;

  g_array_set_clear_func (all, series_clear);
  for (CounterId id = 0; id < n_counters; id++)
    {
      const CounterSeries empty = { recording_get_counter (recording, id),
                                    g_array_new (FALSE, FALSE, sizeof (CounterValue)), INFINITY, -INFINITY };

      g_array_append_val (all, empty);
    }

  selection_get_range (selection, recording, &from_ns, &to_ns);
  for (size_t i = 0; i < n_values; i++)
    {
      const CounterValue *value = recording_get_counter_value (recording, i);
      CounterSeries *series = &g_array_index (all, CounterSeries, value->counter);

      if (value->time_ns < from_ns || value->time_ns >= to_ns)
        continue;
      g_array_append_vals (series->values, value, 1);
      series->least = fmin (series->least, value->value);
      series->greatest = fmax (series->greatest, value->value);
    }
  return all;
}
