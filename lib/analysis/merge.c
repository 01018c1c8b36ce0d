#include "lib/analysis/merge.h"

#include "lib/analysis/extract.h"
#include "lib/model/fact-time.h"
#include "lib/model/hosts.h"
#include "lib/util/input-limits.h"

enum
{
  MAX_FACT_VALUES = 8, /* but every host is listed */
};

typedef struct
{
  Recording *recording;
  const char *host;
  int64_t started_ns;
  GArray *kinds; /* for each of its kinds, an index in the plan and later a KindId */
} Part;

/* A kind of the merged recording, with the extras of every input kind that maps to it. */
typedef struct
{
  KindInfo info;
  ExtraInfo extras[LIMIT_EXTRAS];
  bool lacks_times; /* in some part */
} PlannedKind;

static void
part_clear (gpointer data)
{
  g_array_unref (((Part *) data)->kinds);
}

/* By start time. Parts without one sort last. */
static int
compare_parts (gconstpointer a, gconstpointer b)
{
  const uint64_t first = (uint64_t) ((const Part *) a)->started_ns;
  const uint64_t second = (uint64_t) ((const Part *) b)->started_ns;

  return (first > second) - (first < second);
}

static void
list_hosts (const MergePart *part, GPtrArray *all, const char **given)
{
  g_autoptr (GPtrArray) own = hosts_list (part->recording);

  *given = own->len <= 1 ? part->host : NULL;
  hosts_add (all, *given);
  for (guint i = 0; i < own->len && *given == NULL; i++)
    hosts_add (all, g_ptr_array_index (own, i));
}

static GArray *
arrange_parts (const MergePart *given, size_t n_given, GPtrArray *hosts)
{
  GArray *parts = g_array_new (FALSE, FALSE, sizeof (Part));

  g_array_set_clear_func (parts, part_clear);
  for (size_t i = 0; i < n_given; i++)
    {
      Part part = {
        .recording = given[i].recording,
        .started_ns = fact_parse_time (recording_find_fact (given[i].recording, FACT_STARTED)),
        .kinds = g_array_new (FALSE, FALSE, sizeof (KindId)),
      };

      list_hosts (&given[i], hosts, &part.host);
      g_array_append_val (parts, part);
    }
  for (size_t i = 0; i < n_given && hosts->len > 1; i++)
    {
      g_autoptr (GPtrArray) own = hosts_list (given[i].recording);
      Part *part = &g_array_index (parts, Part, i);

      if (own->len == 0 && part->host == NULL)
        part->host = given[i].file_name;
      hosts_add (hosts, part->host);
    }
  g_array_sort (parts, compare_parts);
  return parts;
}

/* The merged recording uses the clock of its first part, so it takes that part's start time and boot id. */
static void
merge_fact (Recording *merged, const GArray *parts, const char *key)
{
  const bool is_of_clock = g_str_equal (key, FACT_STARTED) || g_str_equal (key, FACT_BOOT_ID);
  g_autoptr (GPtrArray) values = g_ptr_array_new ();
  g_autofree char *joined = NULL;

  for (guint i = 0; i < (is_of_clock ? 1 : parts->len) && values->len <= MAX_FACT_VALUES; i++)
    {
      const char *value = recording_find_fact (g_array_index (parts, Part, i).recording, key);

      if (value != NULL && !g_ptr_array_find_with_equal_func (values, value, g_str_equal, NULL))
        g_ptr_array_add (values, (gpointer) (values->len < MAX_FACT_VALUES ? value : "..."));
    }
  if (values->len > 1 && g_str_equal (key, FACT_RATE_HZ))
    recording_add_note (merged,
                        "The parts were sampled at different rates, so their samples do not stand for "
                        "equal times.");
  joined = fact_join_values (values);
  recording_add_fact (merged, key, joined);
}

static void
merge_remarks (Recording *merged, const GArray *parts)
{
  for (guint i = 0; i < parts->len; i++)
    {
      const Recording *from = g_array_index (parts, Part, i).recording;

      for (size_t fact = 0; fact < recording_get_n_facts (from); fact++)
        if (recording_find_fact (merged, recording_get_fact (from, fact)->key) == NULL)
          merge_fact (merged, parts, recording_get_fact (from, fact)->key);
      for (size_t note = 0; note < recording_get_n_notes (from); note++)
        recording_add_note (merged, recording_get_note (from, note));
    }
}

static bool
are_dumps_of_one_ring (const Part *a, const Part *b)
{
  static const char *const keys[] = { FACT_RING, FACT_BOOT_ID, FACT_TARGET, FACT_COMMAND, FACT_EVENT };

  for (size_t i = 0; i < G_N_ELEMENTS (keys); i++)
    if (g_strcmp0 (recording_find_fact (a->recording, keys[i]),
                   recording_find_fact (b->recording, keys[i])) != 0)
      return false;
  return recording_find_fact (a->recording, FACT_RING) != NULL;
}

static bool
overlap (const Recording *a, const Recording *b)
{
  int64_t a_from_ns, a_to_ns, b_from_ns, b_to_ns;

  return recording_get_span (a, &a_from_ns, &a_to_ns) && recording_get_span (b, &b_from_ns, &b_to_ns) &&
         a_from_ns < b_to_ns && b_from_ns < a_to_ns;
}

static void
note_overlaps (Recording *merged, const GArray *parts)
{
  for (guint i = 1; i < parts->len; i++)
    for (guint earlier = 0; earlier < i; earlier++)
      {
        const Part *a = &g_array_index (parts, Part, earlier);
        const Part *b = &g_array_index (parts, Part, i);

        if (overlap (a->recording, b->recording) && are_dumps_of_one_ring (a, b))
          {
            recording_add_note (merged, "Some dumps of one ring overlap, so what they share counts twice.");
            return;
          }
      }
}

static const KindInfo *
get_kind (const Recording *recording, KindId kind)
{
  return samples_get_kind (recording_get_samples (recording, kind));
}

static bool
have_same_meaning (const KindInfo *a, const KindInfo *b)
{
  return g_str_equal (a->name, b->name) && g_str_equal (a->unit, b->unit);
}

/* Whether the parts measure CPU time in several ways, as by a clock and by cycles. */
static bool
differ_in_cpu_time (const GArray *parts)
{
  const KindInfo *first = NULL;

  for (guint i = 0; i < parts->len; i++)
    {
      const Recording *recording = g_array_index (parts, Part, i).recording;
      const KindId kind = recording_find_kind (recording, kind_cpu.name);

      if (kind != ID_NONE && first == NULL)
        first = get_kind (recording, kind);
      else if (kind != ID_NONE && !have_same_meaning (first, get_kind (recording, kind)))
        return true;
    }
  return false;
}

static void
add_columns (PlannedKind *planned, const KindInfo *kind)
{
  KindInfo *info = &planned->info;

  info->extras = planned->extras;
  info->flags |= kind->flags;
  info->scale = MAX (info->scale, kind->scale);
  planned->lacks_times |= !(kind->flags & KIND_HAS_TIME);
  for (uint32_t i = 0; i < kind->n_extras && info->n_extras < LIMIT_EXTRAS; i++)
    if (extract_find_extra (info, &kind->extras[i], 0) == ID_NONE)
      planned->extras[info->n_extras++] = kind->extras[i];
}

/* Returns the index of the kind in `plan`. */
static uint32_t
plan_kind (GPtrArray *plan, const KindInfo *kind)
{
  uint32_t index = 0;

  while (index < plan->len && !have_same_meaning (&((PlannedKind *) plan->pdata[index])->info, kind))
    index++;
  if (index == plan->len)
    g_ptr_array_add (plan, g_memdup2 (&(PlannedKind){ .info = { .name = kind->name, .unit = kind->unit } },
                                      sizeof (PlannedKind)));
  add_columns (g_ptr_array_index (plan, index), kind);
  return index;
}

static void
plan_part (GPtrArray *plan, Part *part, bool counts_cpu_samples, Recording *merged)
{
  const KindId cpu = counts_cpu_samples ? recording_find_kind (part->recording, kind_cpu.name) : ID_NONE;

  for (KindId kind = 0; kind < recording_get_n_kinds (part->recording); kind++)
    {
      KindInfo info = *get_kind (part->recording, kind);
      uint32_t index;

      /* A row with a timestamp is exactly one sample, so it can be counted. */
      if (kind == cpu && !have_same_meaning (&info, &kind_cpu) &&
          (info.flags & KIND_HAS_TIME || kind_weighs_samples (&info)))
        {
          g_autofree char *note =
              g_strdup_printf ("The samples of %s are counted as cpu, to be added to the others.", info.name);

          recording_add_note (merged, note);
          if (!kind_weighs_samples (&info))
            info.flags &= ~KIND_HAS_WEIGHT;
          info = (KindInfo){ kind_cpu.name, kind_cpu.unit, 1, info.flags, info.n_extras, info.extras };
        }
      index = plan_kind (plan, &info);
      g_array_append_val (part->kinds, index);
    }
}

static KindId
declare_kind (Recording *merged, const PlannedKind *planned)
{
  const KindId kind = recording_intern_kind (merged, &planned->info);
  g_autofree char *note = NULL;

  if (kind == ID_NONE)
    note = g_strdup_printf ("Only the first %d kinds of sample were kept.", LIMIT_KINDS);
  else if (!g_str_equal (get_kind (merged, kind)->name, planned->info.name))
    note = g_strdup_printf ("Some parts weigh %s in %s, unlike the others. That is the kind %s here.",
                            planned->info.name, planned->info.unit, get_kind (merged, kind)->name);
  else if (planned->lacks_times && planned->info.flags & KIND_HAS_TIME)
    note = g_strdup_printf ("Some parts have no times for %s, so each has all its samples at one moment.",
                            planned->info.name);
  if (note != NULL)
    recording_add_note (merged, note);
  return kind;
}

static void
merge_kinds (Recording *merged, GArray *parts)
{
  const bool counts_cpu_samples = differ_in_cpu_time (parts);
  g_autoptr (GPtrArray) plan = g_ptr_array_new_with_free_func (g_free);
  g_autofree KindId *ids = NULL;

  for (guint i = 0; i < parts->len; i++)
    plan_part (plan, &g_array_index (parts, Part, i), counts_cpu_samples, merged);
  ids = g_new (KindId, plan->len + 1);
  for (guint i = 0; i < plan->len; i++)
    ids[i] = declare_kind (merged, g_ptr_array_index (plan, i));
  for (guint i = 0; i < parts->len; i++)
    {
      GArray *kinds = g_array_index (parts, Part, i).kinds;

      for (guint kind = 0; kind < kinds->len; kind++)
        g_array_index (kinds, KindId, kind) = ids[g_array_index (kinds, uint32_t, kind)];
    }
}

Recording *
merge_recordings (const MergePart *given, size_t n_given)
{
  g_autoptr (GPtrArray) hosts = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GArray) parts = arrange_parts (given, n_given, hosts);
  g_autofree char *hostnames = fact_join_values (hosts);
  g_autoptr (Joiner) joiner = NULL;
  Recording *merged = recording_new ();

  recording_add_fact (merged, FACT_HOSTNAME, hostnames);
  merge_remarks (merged, parts);
  merge_kinds (merged, parts);
  note_overlaps (merged, parts);
  joiner = joiner_new (merged);
  for (guint i = 0; i < parts->len; i++)
    joiner_foresee_functions (joiner, recording_get_catalog (g_array_index (parts, Part, i).recording));
  for (guint i = 0; i < parts->len; i++)
    {
      const Part *part = &g_array_index (parts, Part, i);

      joiner_begin_part (joiner, part->host);
      extract_into (joiner, part->recording, (const KindId *) part->kinds->data);
    }
  stack_stash_trim (recording_get_stash (merged));
  return merged;
}
