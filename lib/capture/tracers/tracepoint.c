#include "lib/capture/tracers/tracepoint.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "lib/os/thread.h"
#include "lib/util/input-limits.h"

#ifdef HAVE_TRACEEVENT
#include <event-parse.h>
#endif

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-"

enum
{
  MAX_SUGGESTIONS = 8,
};

TracingDir *
tracepoints_open (const char *path, const char *purpose, GError **error)
{
  g_autoptr (TracingDir) dir = NULL;
  struct statfs system;

#ifdef HAVE_TRACEEVENT
  dir = tracing_dir_open (path, error);
#else
  fail (error, STASHPROF_ERROR_UNSUPPORTED, "this build was made without libtraceevent");
#endif
  if (dir != NULL && fstatfs (dir->fd, &system) == 0 &&
      (system.f_type == TRACEFS_MAGIC || system.f_type == DEBUGFS_MAGIC))
    return g_steal_pointer (&dir);
  if (dir != NULL)
    fail (error, STASHPROF_ERROR_UNSUPPORTED, "%s is not in the kernel's tracefs", path);
  g_prefix_error (error, "cannot record %s: ", purpose);
  return NULL;
}

#ifdef HAVE_TRACEEVENT
static void
add_field (Tracepoint *self, char *name, PerfFieldType type, uint32_t offset, uint32_t size)
{
  const PerfField field = { name, type, offset, size };

  if (self->fields->len < LIMIT_EXTRAS)
    g_array_append_val (self->fields, field);
  else
    g_free (name);
}

/* Arrays of numbers that vary in length, and structures, are left out. */
static void
convert_field (Tracepoint *self, const struct tep_format_field *from)
{
  const bool is_array = from->flags & TEP_FIELD_IS_ARRAY;
  const bool is_pointer = strchr (from->type, '*') != NULL;
  const bool is_text = is_array && !is_pointer && strstr (from->type, "char") != NULL &&
                       strstr (from->type, "unsigned") == NULL;
  const uint32_t offset = (uint32_t) from->offset;
  const uint32_t n_items = is_array ? from->arraylen : 1;
  const uint32_t size = n_items > 0 ? (uint32_t) from->size / n_items : 0;
  PerfFieldType type = from->flags & TEP_FIELD_IS_SIGNED ? PERF_FIELD_SIGNED : PERF_FIELD_UNSIGNED;

  if (from->flags & TEP_FIELD_IS_DYNAMIC)
    type = g_str_has_prefix (from->type, "__rel_loc") ? PERF_FIELD_RELATIVE_TEXT : PERF_FIELD_LOCATED_TEXT;
  else if (is_text)
    type = PERF_FIELD_TEXT;
  else if (is_pointer)
    type = PERF_FIELD_ADDRESS;

  if (is_text)
    add_field (self, g_strdup (from->name), type, offset, (uint32_t) from->size);
  else if (!(from->flags & TEP_FIELD_IS_DYNAMIC) && (size == 1 || size == 2 || size == 4 || size == 8))
    for (uint32_t i = 0; i < MIN (n_items, LIMIT_EXTRAS); i++)
      add_field (self, is_array ? g_strdup_printf ("%s[%u]", from->name, i) : g_strdup (from->name), type,
                 offset + i * size, size);
}

static PerfField
convert_common_field (struct tep_event *event, const char *name)
{
  const struct tep_format_field *field = tep_find_common_field (event, name);

  return field != NULL ? (PerfField){ .offset = (uint32_t) field->offset, .size = (uint32_t) field->size }
                       : (PerfField){ 0 };
}

static bool
parse_format (Tracepoint *self, const char *text)
{
  /* The library's parser keeps its place in global variables. */
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

  /* We print nothing, and the library stumbles over the C expressions of newer kernels there. */
  const char *print = strstr (text, "\nprint fmt:");
  g_autofree char *format =
      g_strdup_printf ("%.*s\nprint fmt: \"\"\n", print != NULL ? (int) (print - text) : 0, text);
  struct tep_event *event = NULL;
  HOLD_LOCK (&lock);
  struct tep_handle *handle = tep_alloc ();
  const bool is_parsed = handle != NULL &&
                         tep_parse_format (handle, &event, format, strlen (format), "kernel") == 0 &&
                         event != NULL;

  if (is_parsed)
    {
      self->id = (uint64_t) event->id;
      self->type = convert_common_field (event, "common_type");
      self->flags = convert_common_field (event, "common_flags");
      for (const struct tep_format_field *field = event->format.fields; field != NULL; field = field->next)
        convert_field (self, field);
    }
  tep_free (handle);
  return is_parsed;
}
#else
static bool
parse_format (Tracepoint *self G_GNUC_UNUSED, const char *text G_GNUC_UNUSED)
{
  return false;
}
#endif

/* Those whose names hold the event's, or else those of its system. */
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

static void
field_clear (gpointer data)
{
  g_free (((PerfField *) data)->name);
}

Tracepoint *
tracepoint_load (const TracingDir *dir, const char *name, GError **error)
{
  g_autoptr (Tracepoint) self = g_new0 (Tracepoint, 1);
  g_autofree char *path = g_strdelimit (g_strdup_printf ("events/%s/format", name), ":", '/');
  g_autofree char *text = NULL;

  self->name = g_strdup (name);
  self->fields = g_array_new (FALSE, FALSE, sizeof (PerfField));
  g_array_set_clear_func (self->fields, field_clear);
  if (name[strspn (name, NAME_CHARACTERS ":")] != '\0' || !tracing_dir_has (dir, path))
    {
      explain_absence (dir, name, error);
      return NULL;
    }
  text = tracing_dir_read (dir, path, error);
  if (text == NULL)
    return NULL;
  if (parse_format (self, text))
    return g_steal_pointer (&self);
  fail (error, STASHPROF_ERROR_UNSUPPORTED, "libtraceevent does not understand %s/%s", dir->path, path);
  return NULL;
}

void
tracepoint_free (Tracepoint *self)
{
  if (self == NULL)
    return;
  g_free (self->name);
  g_array_unref (self->fields);
  g_free (self);
}

bool
tracepoint_get_field (const Tracepoint *self, const char *name, PerfField *field, GError **error)
{
  for (guint i = 0; i < self->fields->len; i++)
    if (g_str_equal (g_array_index (self->fields, PerfField, i).name, name))
      {
        *field = g_array_index (self->fields, PerfField, i);
        field->name = NULL;
        return true;
      }
  return fail (error, STASHPROF_ERROR_UNSUPPORTED, "this kernel's tracepoint %s has no field called %s",
               self->name, name);
}
