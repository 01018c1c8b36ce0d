#include "lib/model/fact-time.h"

#include "lib/util/input-limits.h"

int64_t
fact_parse_time (const char *text)
{
  g_autoptr (GDateTime) time = text != NULL ? g_date_time_new_from_iso8601 (text, NULL) : NULL;
  const int64_t seconds = time != NULL ? g_date_time_to_unix (time) : -1;

  if (seconds < 0 || seconds >= LIMIT_TIME_NS / NS_PER_SECOND)
    return TIME_UNKNOWN;
  return seconds * NS_PER_SECOND + g_date_time_get_microsecond (time) * INT64_C (1000);
}

char *
fact_print_time (int64_t unix_ns)
{
  g_autoptr (GDateTime) time = g_date_time_new_from_unix_utc (MAX (unix_ns, 0) / NS_PER_SECOND);
  g_autofree char *seconds = g_date_time_format (time, "%Y-%m-%dT%H:%M:%S");

  return g_strdup_printf ("%s.%03dZ", seconds, (int) (MAX (unix_ns, 0) % NS_PER_SECOND / 1000000));
}
