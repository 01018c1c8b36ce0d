/* The Files page: file system calls grouped by file. Choosing files shows the stack traces that used them. */
#include "lib/analysis/fields.h"
#include "lib/analysis/file-calls.h"
#include "ui/views/table-page.h"
#include "ui/views/views.h"

static const TableColumn columns[] = {
  { "Time", CELL_DURATION }, { "Calls", CELL_COUNT }, { "Read", CELL_BYTES },
  { "Written", CELL_BYTES }, { "File", CELL_TEXT },   { "Failed calls", CELL_TEXT },
};

static bool
files_exist (const Profile *profile)
{
  return file_calls_exist (profile_get_recording (profile));
}

static bool
shows_calls (const Listing *listing)
{
  return kind_is_like (profile_get_measure (listing->profile)->columns, &kind_io);
}

static char *
list_files (Listing *listing)
{
  g_autofree char *where = shows_calls (listing) ? listing_focus (listing) : g_strdup ("");

  selection_remove_conditions (listing->selection, FIELD_PATH);
  listing->items = file_calls_list (profile_get_recording (listing->profile), listing->selection);
  return listing_make_heading (listing, "file", where);
}

static const FileCalls *
get_file (const Listing *listing, guint item)
{
  return &g_array_index (listing->items, FileCalls, item);
}

static Cell
get_cell (const Listing *listing, guint item, guint column)
{
  const FileCalls *file = get_file (listing, item);
  const Cell cells[G_N_ELEMENTS (columns)] = {
    { file->time_ns, NULL },       { file->n_calls, NULL },           { file->read_bytes, NULL },
    { file->written_bytes, NULL }, { 0, file_calls_get_name (file) }, { file->n_errors, file->failures },
  };

  return cells[column];
}

static bool
is_chosen (const Listing *listing, guint item, const Selection *selection)
{
  return selection_has_condition (selection, FIELD_PATH) &&
         selection_has_value (selection, FIELD_PATH, file_calls_get_name (get_file (listing, item)));
}

static void
choose_files (const Listing *listing, const GArray *items, Selection *selection)
{
  if (items->len > 0 && !shows_calls (listing))
    selection_set_kind (selection, profile_get_recording (listing->profile), kind_io.name);
  selection_remove_conditions (selection, FIELD_PATH);
  for (guint i = 0; i < items->len; i++)
    selection_add_condition (selection, FIELD_PATH,
                             file_calls_get_name (get_file (listing, g_array_index (items, guint, i))), true);
}

GtkWidget *
files_view_new (Session *session)
{
  static const TableClass class = {
    "Files", columns, G_N_ELEMENTS (columns), files_exist, list_files, get_cell, is_chosen, choose_files,
  };

  return GTK_WIDGET (table_page_new (session, &class));
}
