#include "ui/views/views.h"

#include "ui/views/flame-graph.h"

const ViewPage *
views_get_pages (size_t *n_pages)
{
  static const ViewPage pages[] = {
    { "flame", "Flame Graph", flame_graph_new },
    { "source", "Source", source_view_new },
    { VIEW_PAGE_COMPARE, "Compare", compare_view_new },
    { "summary", "Summary", summary_view_new },
    { "fields", "Fields", fields_view_new },
    { "files", "Files", files_view_new },
    { "marks", "Marks", marks_view_new },
  };

  *n_pages = G_N_ELEMENTS (pages);
  return pages;
}
