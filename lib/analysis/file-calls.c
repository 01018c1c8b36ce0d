#include "lib/analysis/file-calls.h"

#include <inttypes.h>

#include "lib/analysis/sample-iter.h"

enum
{
  MAX_ERRORS = 64, /* distinct ones that are listed for a file */
};

bool
file_calls_exist (const Recording *recording)
{
  return kind_is_like (measure_find (recording, kind_io.name).columns, &kind_io);
}

static void
add_error (FileCalls *file, int64_t number, uint64_t count)
{
  guint i = 0;

  file->n_errors += count;
  if (file->errors == NULL)
    file->errors = g_array_new (FALSE, FALSE, sizeof (FileError));
  while (i < file->errors->len && g_array_index (file->errors, FileError, i).number != number)
    i++;
  if (i < file->errors->len)
    g_array_index (file->errors, FileError, i).count += count;
  else if (i < MAX_ERRORS)
    g_array_append_vals (file->errors, &(FileError){ number, count }, 1);
}

static void
add_call (FileCalls *file, const SampleIter *iter, const Pick *pick, int64_t error)
{
  bool is_write;
  const uint64_t bytes = sample_iter_get_bytes_moved (iter, pick, &is_write);

  file->n_calls += pick->count;
  file->time_ns += pick->sample.weight;
  *(is_write ? &file->written_bytes : &file->read_bytes) += bytes;
  if (error != 0)
    add_error (file, error, pick->count);
}

static int
compare_errors (gconstpointer first, gconstpointer second)
{
  const FileError *a = first;
  const FileError *b = second;

  return (a->count < b->count) - (a->count > b->count);
}

static int
compare_files (gconstpointer first, gconstpointer second)
{
  const FileCalls *a = first;
  const FileCalls *b = second;

  return a->time_ns != b->time_ns ? (a->time_ns > b->time_ns ? -1 : 1) : g_strcmp0 (a->path, b->path);
}

static void
file_clear (gpointer data)
{
  FileCalls *file = data;

  g_clear_pointer (&file->errors, g_array_unref);
  g_free (file->failures);
}

static void
describe_errors (FileCalls *file)
{
  GString *text = g_string_new (NULL);

  g_array_sort (file->errors, compare_errors);
  for (guint i = 0; i < file->errors->len; i++)
    {
      const FileError *error = &g_array_index (file->errors, FileError, i);
      g_autofree char *name = error_print (error->number);

      g_string_append_printf (text, "%s%" PRIu64 " %s", i > 0 ? ", " : "", error->count, name);
    }
  file->failures = g_string_free (text, FALSE);
}

static void
add_calls (GArray *files, Recording *recording, const Selection *selection)
{
  g_autoptr (SampleIter) iter =
      sample_iter_new_for_kind (recording, selection, recording_find_kind (recording, kind_io.name));
  const FieldId error_field = sample_iter_get_measure (iter)->columns->n_extras;
  g_auto (IdMap) rows = { 0 };

  sample_iter_follow_focus (iter, recording);
  for (Pick pick; sample_iter_next (iter, &pick);)
    {
      const FileCalls first = { .path = sample_iter_get_field (iter, &pick, IO_EXTRA_PATH).text };

      if (id_map_lookup (&rows, (uintptr_t) first.path) == ID_NONE)
        {
          id_map_insert (&rows, (uintptr_t) first.path, files->len);
          g_array_append_val (files, first);
        }
      add_call (&g_array_index (files, FileCalls, id_map_lookup (&rows, (uintptr_t) first.path)), iter, &pick,
                sample_iter_get_field (iter, &pick, error_field).number);
    }
}

GArray *
file_calls_list (Recording *recording, const Selection *selection)
{
  GArray *files = g_array_new (FALSE, FALSE, sizeof (FileCalls));

  g_array_set_clear_func (files, file_clear);
  if (file_calls_exist (recording))
    add_calls (files, recording, selection);
  for (guint i = 0; i < files->len; i++)
    if (g_array_index (files, FileCalls, i).errors != NULL)
      describe_errors (&g_array_index (files, FileCalls, i));
  g_array_sort (files, compare_files);
  return files;
}

const char *
file_calls_get_name (const FileCalls *self)
{
  return self->path != NULL ? self->path : FIELD_UNKNOWN;
}
