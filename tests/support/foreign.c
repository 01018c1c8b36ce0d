#include "tests/support/foreign.h"

enum
{
  N_SEEDS = 20,
  N_CUTS = 40,
};

const char *
json_text (const char *text)
{
  g_autofree char *copy = g_strdup (text);

  return textf ("%s", g_strdelimit (copy, "'", '"'));
}

Recording *
recording_from_text (const char *text)
{
  return recording_from_bytes (text, strlen (text));
}

void
assert_refused (const char *text, const char *reason)
{
  assert_contains (error_from_bytes (text, strlen (text)), reason);
}

static void
assert_same_stacks (Recording *expected, const char *bytes, size_t size)
{
  g_autoptr (Recording) actual = recording_from_bytes (bytes, size);

  ck_assert_str_eq (folded_of (actual, NULL), folded_of (expected, NULL));
  ck_assert_uint_eq (recording_get_n_notes (actual), recording_get_n_notes (expected));
}

void
assert_reads_in_any_spelling (const char *text)
{
  g_autoptr (Recording) expected = recording_from_text (text);
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);
  g_autofree char *with_crlf = g_strjoinv ("\r\n", lines);
  g_autofree char *spaced = g_strjoinv ("\n\n", lines);
  g_autofree char *unended = g_strchomp (g_strdup (text));
  const char *const spellings[] = { with_crlf, textf ("\n\n%s\n", spaced), unended,
                                    textf ("Profile of {the server}, 3 May\n# saved by hand\n\n%s", text),
                                    textf ("# saved by hand\r%s", text) };

  ck_assert_uint_gt (recording_count_samples (expected, NULL), 0);
  for (size_t i = 0; i < G_N_ELEMENTS (spellings); i++)
    assert_same_stacks (expected, spellings[i], strlen (spellings[i]));

  /* Not g_convert(), whose modules a cross build lacks. */
  const char *marked = textf ("\xef\xbb\xbf%s", with_crlf);
  glong n_units = 0;
  g_autofree gunichar2 *units = g_utf8_to_utf16 (marked, -1, NULL, &n_units, NULL);

  assert_same_stacks (expected, marked, strlen (marked));
  assert_same_stacks (expected, (const char *) units, n_units * sizeof *units);
  for (glong i = 0; i < n_units; i++)
    units[i] = GUINT16_SWAP_LE_BE (units[i]);
  assert_same_stacks (expected, (const char *) units, n_units * sizeof *units);
}

void
assert_round_trips (const Format *format, RandomFeatures features, const char *kind)
{
  for (uint32_t seed = 0; seed < N_SEEDS; seed++)
    {
      g_autoptr (Recording) before = random_recording_new (seed, features);
      g_autoptr (Recording) after = round_trip (before, format);

      assert_contains (folded_of (before, kind), "\nserver;");
      ck_assert_msg (strcmp (folded_of (before, kind), folded_of (after, kind)) == 0,
                     "seed %u: before\n%.1500s\nafter\n%.1500s", seed, folded_of (before, kind),
                     folded_of (after, kind));
    }
}

static const KindInfo kind_clock = { .name = "my clock:u?>\"",
                                     .unit = UNIT_NANOSECONDS,
                                     .flags = KIND_HAS_TIME | KIND_HAS_WEIGHT };

static void
produce_ticks (const EventSink *sink, G_GNUC_UNUSED gpointer data)
{
  static const uint64_t address = 0xffffffff81000010;
  Event event = event_init (EVENT_SAMPLE);

  event.pid = event.tid = 7;
  event.sample.kind = &kind_clock;
  event.sample.weight = 250000;
  event.sample.extras = NULL;
  event.sample.comm = "app";
  event.sample.stack = (EventStack){ &address, 1, .n_kernel = 1 };
  for (event.time_ns = 1; event.time_ns <= 3; event.time_ns++)
    event_emit (sink, &event);
}

void
assert_keeps_kind_and_weights (const Format *format)
{
  g_autoptr (Recording) before = recording_from_events (produce_ticks, NULL);
  g_autoptr (Recording) after = round_trip (before, format);

  ck_assert_uint_eq (recording_get_n_kinds (after), 1);
  ck_assert_uint_eq (weight_of (after, kind_clock.name), 750000);
  ck_assert_str_eq (samples_get_kind (recording_get_samples (after, 0))->unit, UNIT_NANOSECONDS);
  ck_assert (!has_note (after, "rounded"));
}

uint64_t
weight_of (const Recording *recording, const char *kind)
{
  const KindId id = recording_find_kind (recording, kind);

  return id != ID_NONE ? samples_get_weight (recording_get_samples (recording, id)) : 0;
}

void
assert_cuts_give_what_is_whole (const Format *format, RandomFeatures features, size_t head_bytes)
{
  g_autoptr (Recording) whole = random_recording_new (1, features);
  g_autoptr (GByteArray) bytes = bytes_of (whole, format);
  const char *whole_lines = textf ("\n%s", folded_of (whole, NULL));
  uint64_t last_count = 0;

  for (size_t i = 1; i < N_CUTS; i++)
    {
      /* No record of a binary format ends at an odd offset. */
      const size_t size = (head_bytes + (bytes->len - head_bytes) * i / N_CUTS) | 1;
      g_autoptr (Recording) part = recording_from_bytes (bytes->data, size);
      g_auto (GStrv) lines = g_strsplit (folded_of (part, NULL), "\n", -1);

      ck_assert (has_note (part, "truncated"));
      ck_assert_uint_ge (recording_count_samples (part, NULL), last_count);
      last_count = recording_count_samples (part, NULL);
      for (char **line = lines; *line != NULL && **line != '\0'; line++)
        assert_contains (whole_lines, textf ("\n%.*s ", (int) (strrchr (*line, ' ') - *line), *line));
    }
  ck_assert_uint_gt (last_count, recording_count_samples (whole, NULL) * 3 / 4);
  ck_assert_uint_le (last_count, recording_count_samples (whole, NULL));
}
