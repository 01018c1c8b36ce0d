#include "lib/formats/perf/directory.h"

/* The file's path, or NULL if it is not a regular file. */
static char *
find_file (const char *directory, const char *name)
{
  g_autofree char *path = g_build_filename (directory, name, NULL);

  return g_file_test (path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer (&path) : NULL;
}

bool
perf_directory_detect (const char *path)
{
  g_autofree char *head = find_file (path, "data");

  return head != NULL && !g_str_equal (path, "-");
}

static bool
open_parts (PerfDirectory *self, const char *directory, Progress *progress, GError **error)
{
  for (;;)
    {
      g_autofree char *name = g_strdup_printf ("data.%u", self->parts->len);
      g_autofree char *path = find_file (directory, name);
      Input *part = path != NULL ? input_open (path, progress, error) : NULL;

      g_ptr_array_add (self->parts, part);
      if (part == NULL)
        return path == NULL;
    }
}

PerfDirectory *
perf_directory_open (const char *path, Progress *progress, GError **error)
{
  g_autoptr (PerfDirectory) self = g_new0 (PerfDirectory, 1);
  g_autofree char *head = g_build_filename (path, "data", NULL);

  self->parts = g_ptr_array_new_with_free_func ((GDestroyNotify) input_free);
  self->kallsyms = find_file (path, "kcore_dir/kallsyms");
  self->head = input_open (head, progress, error);
  return self->head != NULL && open_parts (self, path, progress, error) ? g_steal_pointer (&self) : NULL;
}

void
perf_directory_free (PerfDirectory *self)
{
  if (self == NULL)
    return;
  input_free (self->head);
  g_ptr_array_unref (self->parts);
  g_free (self->kallsyms);
  g_free (self);
}
