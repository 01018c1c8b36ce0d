#include "lib/analysis/diff/basis.h"

#include <math.h>

#include "lib/analysis/diff/whole-run.h"
#include "lib/util/error.h"

const char *
basis_get_name (Basis basis)
{
  static const char *const names[N_BASES] = { "auto", "run", "second", "share" };

  return names[basis];
}

bool
profile_is_cpu_time (const Profile *profile)
{
  return profile_get_kind_id (profile) ==
         recording_find_kind (profile_get_recording (profile), kind_cpu.name);
}

/* The time in the range that no pause covers. Pause marks are in time order, and overlap only in a merged
 * recording. */
static int64_t
measure_unpaused (const Recording *recording, int64_t from_ns, int64_t to_ns)
{
  int64_t unpaused_ns = MAX (to_ns - from_ns, 0);

  for (size_t i = 0; i < recording_get_n_marks (recording); i++)
    {
      const Mark *mark = recording_get_mark (recording, i);
      const int64_t start_ns = MAX (mark->start_ns, from_ns);
      const int64_t end_ns = MIN (mark->start_ns + mark->duration_ns, to_ns);

      if (start_ns < end_ns && g_str_equal (mark->name, MARK_PAUSE))
        {
          unpaused_ns -= end_ns - start_ns;
          from_ns = end_ns;
        }
    }
  return unpaused_ns;
}

double
profile_get_seconds (const Profile *profile)
{
  int64_t start_ns, end_ns, from_ns, to_ns;

  if (!recording_get_span (profile_get_recording (profile), &start_ns, &end_ns))
    return 0;
  selection_get_range (profile_get_selection (profile), profile_get_recording (profile), &from_ns, &to_ns);
  return (double) measure_unpaused (profile_get_recording (profile), MAX (start_ns, from_ns),
                                    MIN (end_ns, to_ns)) /
         NS_PER_SECOND;
}

static bool
has_duration (const Profile *profile)
{
  return profile_get_seconds (profile) > 0;
}

static bool
is_whole_run (const Profile *profile)
{
  return !selection_has_range (profile_get_selection (profile)) &&
         recording_is_whole_run (profile_get_recording (profile));
}

/* Whether the kind is a snapshot, such as live memory, which does not grow with the length of the
 * recording. */
static bool
is_snapshot (const Profile *profile)
{
  const char *name = profile_get_kind (profile)->name;

  return g_str_equal (name, "peak") || g_str_has_prefix (name, "inuse_");
}

static bool
has_filters (const Profile *profile)
{
  return profile_get_selection (profile)->filters->len > 0;
}

/* Nanoseconds per unit of weight; 0 if the weight is not a time, or the file does not give the rate. */
static double
get_weight_ns (const Profile *profile)
{
  const Recording *recording = profile_get_recording (profile);
  const KindInfo *kind = profile_get_kind (profile);
  const double rate_hz = (double) recording_find_number (recording, FACT_RATE_HZ);

  if (g_str_equal (kind->unit, UNIT_NANOSECONDS))
    return 1.0 / MAX (kind->scale, 1);
  if (!profile_is_cpu_time (profile) || rate_hz <= 0)
    return 0;
  if (kind_weighs_samples (kind))
    return NS_PER_SECOND / rate_hz;

  /* A counter such as `cycles`: the kernel adjusted its period to reach the sampling rate. */
  const Samples *samples = recording_get_samples (recording, profile_get_kind_id (profile));

  return kind->flags & KIND_HAS_TIME && samples_get_weight (samples) > 0
             ? NS_PER_SECOND / rate_hz * (double) samples_get_count (samples) /
                   (double) samples_get_weight (samples)
             : 0;
}

static bool
is_convertible_to_time (const Profile *profile)
{
  return get_weight_ns (profile) > 0;
}

typedef struct
{
  Profile *const *profiles;
  size_t length;
} ProfileList;

static size_t
count_matching (const ProfileList *list, bool (*test) (const Profile *profile))
{
  size_t count = 0;

  for (size_t i = 0; i < list->length; i++)
    count += test (list->profiles[i]);
  return count;
}

static bool
holds_for_all (const ProfileList *list, bool (*test) (const Profile *profile))
{
  return count_matching (list, test) == list->length;
}

static bool
holds_for_only_some (const ProfileList *list, bool (*test) (const Profile *profile))
{
  return count_matching (list, test) % list->length != 0;
}

/* The kind of the first profile whose unit differs from that of profiles[0], or NULL. */
static const KindInfo *
find_other_unit (const ProfileList *list)
{
  for (size_t i = 1; i < list->length; i++)
    if (!g_str_equal (profile_get_kind (list->profiles[i])->unit, profile_get_kind (list->profiles[0])->unit))
      return profile_get_kind (list->profiles[i]);
  return NULL;
}

/* Sample counts are converted to time, because the profiles may have different sampling rates. */
static bool
is_compared_as_time (const ProfileList *list)
{
  return holds_for_all (list, is_convertible_to_time) &&
         (find_other_unit (list) != NULL || kind_weighs_samples (profile_get_kind (list->profiles[0])));
}

static Scale
choose_basis (const ProfileList *list)
{
  const bool has_amounts = holds_for_all (list, is_snapshot) || holds_for_all (list, is_whole_run);

  if (!has_amounts && !holds_for_all (list, has_duration))
    return (Scale){ .basis = BASIS_SHARE, .reason = "a file does not tell how long it ran" };
  if (!is_compared_as_time (list) && find_other_unit (list) != NULL)
    return (Scale){ .basis = BASIS_SHARE, .reason = "the files count in different units" };
  if (holds_for_only_some (list, is_convertible_to_time) &&
      kind_weighs_samples (profile_get_kind (list->profiles[0])))
    return (Scale){ .basis = BASIS_SHARE, .reason = "a file does not tell its sampling rate" };
  if (holds_for_only_some (list, has_filters))
    return (Scale){ .basis = BASIS_SHARE, .reason = "threads are selected in only one profile" };
  if (holds_for_all (list, is_snapshot))
    return (Scale){ .basis = BASIS_RUN, .reason = "this is what was held at one moment" };
  if (has_amounts)
    return (Scale){ .basis = BASIS_RUN, .reason = "each command ran to its end" };
  return (Scale){ .basis = BASIS_SECOND, .reason = "not every profile is known to be of a whole run" };
}

static bool
is_empty (const Profile *profile)
{
  return profile_get_total (profile) == 0;
}

static bool
lacks_kind (const Profile *profile)
{
  return profile_get_kind_id (profile) == ID_NONE;
}

static bool
check_basis (const ProfileList *list, Basis basis, GError **error)
{
  const KindInfo *first = profile_get_kind (list->profiles[0]);
  const KindInfo *other = is_compared_as_time (list) ? NULL : find_other_unit (list);

  if (basis == BASIS_SHARE && count_matching (list, is_empty) > 0)
    return fail (error, STASHPROF_ERROR_FAILED,
                 "cannot compare shares: a profile has no samples that are selected");
  if (other != NULL && (basis != BASIS_SHARE || !holds_for_all (list, profile_is_cpu_time)))
    return fail (error, STASHPROF_ERROR_FAILED, "cannot compare %s in %s with %s in %s", first->name,
                 first->unit, other->name, other->unit);
  if (basis == BASIS_SECOND && !holds_for_all (list, has_duration))
    return fail (error, STASHPROF_ERROR_FAILED,
                 "cannot compare amounts a second: a file does not tell how long it ran, or ends before the "
                 "selected time");
  return true;
}

bool
scale_choose (
    Scale *self, Basis asked, Profile *const *profiles, size_t n_profiles, double *factors, GError **error)
{
  const ProfileList list = { profiles, n_profiles };

  if (count_matching (&list, lacks_kind) > 0)
    return fail (error, STASHPROF_ERROR_FAILED, "cannot compare: a profile has no samples of this kind");
  *self = asked == BASIS_AUTO ? choose_basis (&list) : (Scale){ .basis = asked };
  if (!check_basis (&list, self->basis, error))
    return false;

  const bool as_time = is_compared_as_time (&list);

  self->unit = self->basis == BASIS_SHARE ? UNIT_PERCENT
               : as_time                  ? UNIT_NANOSECONDS
                                          : profile_get_kind (profiles[0])->unit;
  for (size_t i = 0; i < n_profiles; i++)
    {
      factors[i] =
          as_time ? get_weight_ns (profiles[i]) : 1.0 / MAX (profile_get_kind (profiles[i])->scale, 1);
      if (self->basis == BASIS_SECOND)
        factors[i] /= profile_get_seconds (profiles[i]);
      else if (self->basis == BASIS_SHARE)
        factors[i] = 100 / (double) profile_get_total (profiles[i]);
    }
  return true;
}

char *
scale_describe_amount (const Scale *self, double amount)
{
  const KindInfo kind = { .unit = self->unit, .scale = amount < 100 ? 100 : 1 };
  const double weight = round (amount * kind.scale);
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (self->basis == BASIS_SHARE)
    return g_strconcat (g_ascii_formatd (digits, sizeof digits, "%.2f", amount), "%", NULL);
  if (amount == 0)
    return g_strdup ("0");

  g_autofree char *text = kind_describe_weight (&kind, weight < 0x1p64 ? (uint64_t) weight : UINT64_MAX);

  return g_strconcat (text, self->basis == BASIS_SECOND ? "/s" : "", NULL);
}
