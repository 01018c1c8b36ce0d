/* How sizes and times are spelt in options. */
#include "tests/support/testing.h"

#include "lib/ingest/options.h"

/* 0 if the size is refused. */
static uint32_t
stack_bytes_for (const char *size)
{
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);
  g_auto (GStrv) arguments = g_strsplit (textf ("record --stack-size=%s", size), " ", -1);
  g_auto (RecordOptions) options;

  record_options_init (&options);
  g_option_context_add_group (context, record_options_get_group (&options));
  return g_option_context_parse_strv (context, &arguments, NULL) ? options.stack_bytes : 0;
}

START_TEST (a_size_has_many_spellings)
{
  static const char *const spellings[] = { "8192", "8192B", "8192b", "8k",   "8K",   "8kb",
                                           "8kB",  "8KB",   "8KiB",  "8kib", "8.0K", "0.0078125M" };

  for (size_t i = 0; i < G_N_ELEMENTS (spellings); i++)
    ck_assert_msg (stack_bytes_for (spellings[i]) == 8192, "%s is not taken for 8192", spellings[i]);
}
END_TEST

START_TEST (a_malformed_size_or_one_out_of_bounds_is_refused)
{
  static const char *const sizes[] = { "",    "K",   "8X",  "8Ki", "8iB", "8KBs",
                                       "-8K", "nan", "inf", "255", "65K", "4194312K" };

  for (size_t i = 0; i < G_N_ELEMENTS (sizes); i++)
    ck_assert_msg (stack_bytes_for (sizes[i]) == 0, "%s is taken", sizes[i]);
}
END_TEST

START_TEST (seconds_are_rounded_to_nanoseconds)
{
  int64_t time_ns;

  ck_assert (parse_seconds ("4.35s", &time_ns));
  ck_assert_int_eq (time_ns, 4350000000);
  ck_assert (!parse_seconds ("", &time_ns) && !parse_seconds ("1ms", &time_ns));
  ck_assert (!parse_seconds ("-1", &time_ns) && !parse_seconds ("nan", &time_ns));
  ck_assert (!parse_seconds ("1e10", &time_ns));
}
END_TEST
