#include <inttypes.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/reading.h"
#include "cli/report.h"
#include "cli/trust.h"
#include "lib/model/hosts.h"
#include "lib/util/text.h"

enum
{
  N_PROCESSES_SHOWN = 15,
};

static const char *const loss_names[N_LOSS_REASONS] = {
  [LOSS_LOST] = "lost",         [LOSS_INCOMPLETE] = "incomplete",
  [LOSS_UNPARSED] = "unparsed", [LOSS_THROTTLED] = "throttled",
  [LOSS_LATE] = "late",         [LOSS_UNACCOUNTED] = "unaccounted",
  [LOSS_OUTLIVED] = "outlived", [LOSS_OTHER] = "other_losses",
};

static uint64_t
count_truncated (const Profile *profile)
{
  return profile_get_n_samples (profile) - profile_get_n_ending (profile, STACK_WHOLE);
}

/* Returns false if the count is unknown, because the file does not record such losses. */
static bool
count_losses (const Recording *recording, const Format *format, LossReason reason, uint64_t *count)
{
  *count = recording_sum_losses (recording, reason).count;
  return *count > 0 || (format->reports_losses &&
                        (reason < LOSS_UNACCOUNTED || recording_find_fact (recording, FACT_ENGINE) != NULL));
}

static bool
get_duration (const Recording *recording, double *seconds)
{
  int64_t start_ns;
  int64_t end_ns;
  const bool has_span = recording_get_span (recording, &start_ns, &end_ns);

  *seconds = (double) (end_ns - start_ns) / NS_PER_SECOND;
  return has_span;
}

static void
print_json_count (const char *key, bool is_known, uint64_t count)
{
  if (is_known)
    printf (",\n  \"%s\": %" PRIu64, key, count);
  else
    printf (",\n  \"%s\": null", key);
}

static void
print_json_lists (const Profile *profile)
{
  const Recording *recording = profile_get_recording (profile);

  fputs (",\n  \"events\": {", stdout);
  for (KindId kind = 0; kind < recording_get_n_kinds (recording); kind++)
    {
      const Samples *samples = recording_get_samples (recording, kind);

      fputs (kind > 0 ? ", " : "", stdout);
      cli_print_json (samples_get_kind (samples)->name);
      printf (": %" PRIu64, samples_get_count (samples));
    }
  fputs ("},\n  \"facts\": {", stdout);
  for (size_t i = 0; i < recording_get_n_facts (recording); i++)
    cli_print_member (i > 0 ? ",\n    " : "\n    ", recording_get_fact (recording, i)->key,
                      recording_get_fact (recording, i)->value);
  fputs ("},\n  \"notes\": [", stdout);
  for (size_t i = 0; i < recording_get_n_notes (recording); i++)
    {
      fputs (i > 0 ? ",\n    " : "\n    ", stdout);
      cli_print_json (recording_get_note (recording, i));
    }
  fputs ("],\n  \"processes\": ", stdout);
  print_processes_json (profile);
}

static void
print_json (const Profile *profile, const Format *format)
{
  g_autoptr (Trust) trust = trust_new (profile);
  static const char *const text_facts[] = { FACT_ENGINE, FACT_HOSTNAME, FACT_KERNEL, FACT_ARCH,
                                            FACT_COMMAND };
  const Recording *recording = profile_get_recording (profile);
  const char *cpus = recording_find_fact (recording, FACT_CPUS);
  g_autofree char *total = kind_print_weight (profile_get_kind (profile), profile_get_total (profile));
  guint64 n_cpus = 0;
  bool is_known;
  double seconds;

  cli_print_member ("{\n  ", "format", format->name);
  for (size_t i = 0; i < G_N_ELEMENTS (text_facts); i++)
    cli_print_member (",\n  ", text_facts[i], recording_find_fact (recording, text_facts[i]));
  is_known = cpus != NULL && g_ascii_string_to_unsigned (cpus, 10, 0, UINT32_MAX, &n_cpus, NULL);
  print_json_count ("cpus", is_known, n_cpus);

  cli_print_member (",\n  ", "kind", profile_get_kind (profile)->name);
  cli_print_member (",\n  ", "unit", profile_get_kind (profile)->unit);
  printf (",\n  \"total\": %s", total);
  print_json_count ("samples", true, profile_get_n_samples (profile));
  for (LossReason reason = 0; reason < N_LOSS_REASONS; reason++)
    {
      uint64_t count;

      is_known = count_losses (recording, format, reason, &count);
      if (reason != LOSS_OTHER || count > 0)
        print_json_count (loss_names[reason], is_known, count);
    }
  print_json_count ("truncated", true, count_truncated (profile));
  if (get_duration (recording, &seconds))
    printf (",\n  \"duration\": %.9f", seconds);
  else
    fputs (",\n  \"duration\": null", stdout);

  print_json_lists (profile);
  fputs (",\n  \"trust\": ", stdout);
  print_trust_json (trust);
  puts ("\n}");
}

static void
print_count (const char *label, uint64_t count)
{
  g_autofree char *text = text_count (count);

  printf ("%-14s %s\n", label, text);
}

static void
print_kinds (const Profile *profile)
{
  const Recording *recording = profile_get_recording (profile);

  puts ("\nKinds");
  for (KindId kind = 0; kind < recording_get_n_kinds (recording); kind++)
    {
      const Samples *samples = recording_get_samples (recording, kind);
      const KindInfo *info = samples_get_kind (samples);
      g_autofree char *weight = kind_describe_weight (info, samples_get_weight (samples));
      g_autofree char *count = text_count_of (samples_get_count (samples), "sample", "samples");

      printf ("  %-24s %s", info->name, weight);
      if (!g_str_equal (info->unit, UNIT_SAMPLES))
        printf (" in %s", count);
      puts (kind == profile_get_kind_id (profile) && recording_get_n_kinds (recording) > 1 ? " (shown)" : "");
    }
}

static void
print_processes (const Profile *profile)
{
  g_autoptr (GArray) costs = profile_list_processes (profile);
  g_autoptr (GPtrArray) hosts = hosts_list (profile_get_recording (profile));
  const size_t width = cli_get_width ();

  if (costs->len > 0)
    puts ("\nProcesses");
  for (guint i = 0; i < costs->len && (width == 0 || i < N_PROCESSES_SHOWN); i++)
    {
      const FunctionCost *cost = &g_array_index (costs, FunctionCost, i);
      const RecordedProcess process = profile_get_process (profile, cost->function);
      g_autofree char *pid = process.pid != PID_UNKNOWN ? g_strdup_printf ("%d", process.pid) : g_strdup ("");
      const char *host = hosts->len > 1 ? hosts_find_of_process (hosts, &process) : NULL;
      g_autofree char *text =
          process.command_line != NULL && host != NULL
              ? g_strconcat (host, ": ", process.command_line, NULL)
              : g_strdup (process.command_line != NULL ? process.command_line : process.name);
      g_autofree char *label = text_shorten (text, width > 0 ? MAX (width, 40) - 19 : SIZE_MAX);

      printf ("%8.2f%% %7s  %s\n", profile_get_percent (profile, cost->total), pid, label);
    }
  if (width > 0 && costs->len > N_PROCESSES_SHOWN)
    printf ("  and %u more, which --json lists\n", costs->len - N_PROCESSES_SHOWN);
}

static void
print_text (const Profile *profile, const Format *format)
{
  g_autoptr (Trust) trust = trust_new (profile);
  const Recording *recording = profile_get_recording (profile);
  double seconds;

  printf ("%-14s %s\n", "format", format->name);
  for (size_t i = 0; i < recording_get_n_facts (recording); i++)
    printf ("%-14s %s\n", recording_get_fact (recording, i)->key, recording_get_fact (recording, i)->value);
  if (get_duration (recording, &seconds))
    printf ("%-14s %.3f s\n", "duration", seconds);
  print_count ("samples", profile_get_n_samples (profile));
  for (LossReason reason = 0; reason < N_LOSS_REASONS; reason++)
    {
      uint64_t count;

      if (count_losses (recording, format, reason, &count) && (count > 0 || reason <= LOSS_INCOMPLETE))
        print_count (loss_names[reason], count);
    }
  print_count ("truncated", count_truncated (profile));
  if (recording_get_n_marks (recording) > 0)
    print_count ("marks", recording_get_n_marks (recording));
  if (recording_get_n_counters (recording) > 0)
    print_count ("counters", recording_get_n_counters (recording));

  print_kinds (profile);
  print_processes (profile);
  putchar ('\n');
  print_trust (trust);
}

int
command_info (GStrv arguments)
{
  gboolean as_json = FALSE;
  const GOptionEntry entries[] = {
    { "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL }, { 0 }
  };
  const ReadingSyntax syntax = { "FILE", "Says what a profile holds and how far it can be trusted.", entries,
                                 1 };
  g_auto (Reading) reading = { 0 };
  g_autoptr (Recording) recording = NULL;
  g_autoptr (Profile) profile = NULL;
  g_autoptr (GError) error = NULL;
  const Format *format;

  if (!reading_parse (&reading, &syntax, arguments, &error) ||
      (recording = reading_open (&reading, 0, &format, &error)) == NULL)
    return cli_fail (error);
  profile = profile_new_flat (recording, reading.selection);
  (as_json ? print_json : print_text) (profile, format);
  return cli_finish ();
}
