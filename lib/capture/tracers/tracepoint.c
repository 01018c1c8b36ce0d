#include "lib/capture/tracers/tracepoint.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

enum
{
  MAX_SUGGESTIONS = 8,
};

TracingDir *
tracepoints_open (const char *path, const char *purpose, GError **error)
{
  g_autoptr (TracingDir) dir = tracing_dir_open (path, error);

  if (dir != NULL && !dir->is_stand_in)
    return g_steal_pointer (&dir);
  if (dir != NULL)
    fail (error, STASHPROF_ERROR_UNSUPPORTED, "%s is not in the kernel's tracefs", path);
  g_prefix_error (error, "cannot record %s: ", purpose);
  return NULL;
}

/* Suggests the tracepoints whose names contain the event's name, or else those of its system. */
static void
explain_absence (const TracingDir *dir, const char *name, GError **error)
{
  g_autofree char *all = tracing_dir_read (dir, "available_events", NULL);
  g_auto (GStrv) names = g_strsplit (all != NULL ? all : "", "\n", -1);
  const char *event = name + strcspn (name, ":") + 1;
  g_autofree char *system = g_strndup (name, (gsize) (event - name));
  g_autoptr (GString) hint = g_string_new (NULL);
  guint n_found = 0;

  for (int round = 0; round < 2 && n_found == 0; round++)
    for (char **other = names; *other != NULL && n_found <= MAX_SUGGESTIONS; other++)
      if (round == 0 ? event[0] != '\0' && strstr (*other, event) != NULL : g_str_has_prefix (*other, system))
        {
          g_string_append (hint, n_found == 0 ? "It has " : ", ");
          g_string_append (hint, n_found++ < MAX_SUGGESTIONS ? *other : "and more");
        }
  fail (error, STASHPROF_ERROR_UNSUPPORTED,
        "this kernel has no tracepoint called \"%s\"\n%s%sAll are listed in %s/available_events.", name,
        hint->str, n_found > 0 ? ". " : "", dir->path);
}

Tracepoint *
tracepoint_load (const TracingDir *dir, const char *name, GError **error)
{
  g_autofree char *path = g_strdelimit (g_strdup_printf ("events/%s/format", name), ":", '/');

  if (name[strspn (name, NAME_CHARACTERS ":")] != '\0' || !tracing_dir_has (dir, path))
    {
      explain_absence (dir, name, error);
      return NULL;
    }

  g_autofree char *system = g_strndup (name, strcspn (name, ":"));
  g_autofree char *text = tracing_dir_read (dir, path, error);
  Tracepoint *self = text != NULL ? tracepoint_parse (system, text) : NULL;

  if (text != NULL && self == NULL)
    fail (error, STASHPROF_ERROR_UNSUPPORTED, "%s/%s does not describe a tracepoint", dir->path, path);
  return self;
}

bool
tracepoint_get_field (const Tracepoint *self, const char *name, PerfField *field, GError **error)
{
  for (uint32_t i = 0; i < self->n_fields; i++)
    if (g_str_equal (self->extras[i].name, name))
      {
        *field = self->fields[i];
        return true;
      }
  return fail (error, STASHPROF_ERROR_UNSUPPORTED, "this kernel's tracepoint %s has no field called %s",
               self->name, name);
}
