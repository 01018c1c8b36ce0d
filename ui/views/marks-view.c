/* The Marks page: a list of marks. Choosing marks selects their time range. */
#include "lib/analysis/marks.h"
#include "lib/util/text.h"
#include "ui/views/table-page.h"
#include "ui/views/views.h"

static const TableColumn columns[] = {
  { "Start", CELL_TIME }, { "Duration", CELL_DURATION }, { "Thread", CELL_ID },
  { "Group", CELL_TEXT }, { "Mark", CELL_TEXT },         { "Message", CELL_TEXT },
};

static bool
marks_exist (const Profile *profile)
{
  return recording_get_n_marks (profile_get_recording (profile)) > 0;
}

static char *
list_marks (Listing *listing)
{
  g_autofree char *count = NULL;

  selection_clear_range (listing->selection);
  listing->items = marks_list (profile_get_recording (listing->profile), listing->selection);
  count = text_count_of (listing->items->len, "mark", "marks");
  return g_strdup_printf ("%s. Choose one to select its time.", count);
}

static uint32_t
get_index (const Listing *listing, guint item)
{
  return g_array_index (listing->items, uint32_t, item);
}

static Cell
get_cell (const Listing *listing, guint item, guint column)
{
  const Recording *recording = profile_get_recording (listing->profile);
  const Mark *mark = recording_get_mark (recording, get_index (listing, item));
  const Cell cells[G_N_ELEMENTS (columns)] = {
    { (uint64_t) mark_get_offset_ns (recording, mark), NULL },
    { (uint64_t) mark->duration_ns, NULL },
    { (uint64_t) MAX (mark->tid > 0 ? mark->tid : mark->pid, 0), NULL },
    { 0, mark->group },
    { 0, mark->name },
    { 0, mark->message },
  };

  return cells[column];
}

static bool
is_chosen (const Listing *listing, guint item, const Selection *selection)
{
  return mark_bounds_range (profile_get_recording (listing->profile), get_index (listing, item), selection);
}

static void
choose_marks (const Listing *listing, const GArray *items, Selection *selection)
{
  g_autoptr (GArray) indices = g_array_new (false, false, sizeof (uint32_t));

  for (guint i = 0; i < items->len; i++)
    g_array_append_vals (indices, &(uint32_t){ get_index (listing, g_array_index (items, guint, i)) }, 1);
  marks_select (profile_get_recording (listing->profile), (const uint32_t *) indices->data, indices->len,
                selection);
}

GtkWidget *
marks_view_new (Session *session)
{
  static const TableClass class = {
    "Marks", columns, G_N_ELEMENTS (columns), marks_exist, list_marks, get_cell, is_chosen, choose_marks,
  };

  return GTK_WIDGET (table_page_new (session, &class));
}
