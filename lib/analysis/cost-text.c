#include "lib/analysis/cost-text.h"

char *
cost_describe (const Profile *profile, uint64_t self, uint64_t total)
{
  g_autofree char *total_text = kind_describe_weight (profile_get_kind (profile), total);
  g_autofree char *self_text = kind_describe_weight (profile_get_kind (profile), self);

  return g_strdup_printf ("total %.2f%% (%s), self %.2f%% (%s)", profile_get_percent (profile, total),
                          total_text, profile_get_percent (profile, self), self_text);
}
