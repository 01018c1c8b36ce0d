#include "lib/model/hosts.h"

#include <string.h>

enum
{
  MAX_HOSTS = 4096, /* any more are still kept apart, but not listed */
};

char *
fact_join_values (const GPtrArray *values)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < values->len; i++)
    g_string_append_printf (text, "%s%s", i > 0 ? FACT_SEPARATOR : "", (const char *) values->pdata[i]);
  return g_string_free (text, FALSE);
}

bool
hosts_contain (const GPtrArray *hosts, const char *host)
{
  return g_ptr_array_find_with_equal_func ((GPtrArray *) hosts, host, g_str_equal, NULL);
}

static bool
is_one_host (const char *host)
{
  return host != NULL && host[0] != '\0' && strstr (host, FACT_SEPARATOR) == NULL;
}

void
hosts_add (GPtrArray *hosts, const char *host)
{
  if (is_one_host (host) && hosts->len < MAX_HOSTS && !hosts_contain (hosts, host))
    g_ptr_array_add (hosts, g_strdup (host));
}

GPtrArray *
hosts_list (const Recording *recording)
{
  const char *fact = recording_find_fact (recording, FACT_HOSTNAME);
  g_auto (GStrv) names = g_strsplit (fact != NULL ? fact : "", FACT_SEPARATOR, -1);
  GPtrArray *hosts = g_ptr_array_new_with_free_func (g_free);

  for (size_t i = 0; names[i] != NULL; i++)
    hosts_add (hosts, names[i]);
  for (ProcessId id = 0; id < recording_get_n_processes (recording); id++)
    hosts_add (hosts, recording_get_process (recording, id).host);
  return hosts;
}

static bool
ends_in_host (const char *text, const char *host)
{
  return text != NULL && host != NULL && strlen (text) > strlen (host) && g_str_has_suffix (text, host) &&
         text[strlen (text) - strlen (host) - 1] == '@';
}

const char *
hosts_find_suffix (const GPtrArray *hosts, const char *text)
{
  if (text == NULL || strchr (text, '@') == NULL)
    return NULL;
  for (guint i = 0; i < hosts->len; i++)
    if (ends_in_host (text, g_ptr_array_index (hosts, i)))
      return g_ptr_array_index (hosts, i);
  return NULL;
}

const char *
hosts_find_of_process (const GPtrArray *hosts, const RecordedProcess *process)
{
  return is_one_host (process->host) ? process->host : hosts_find_suffix (hosts, process->name);
}

char *
host_append (const char *text, const char *host)
{
  return host == NULL || ends_in_host (text, host) ? g_strdup (text)
                                                   : g_strconcat (text != NULL ? text : "", "@", host, NULL);
}

char *
host_remove (const char *text, const char *host)
{
  return ends_in_host (text, host) ? g_strndup (text, strlen (text) - strlen (host) - 1) : g_strdup (text);
}
