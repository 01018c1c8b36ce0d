/* Computes which rows of a profile a pane shows, and in which order. Each level is limited to a number of
 * pages, so that the main loop's work depends on what the user has expanded and not on the size of the
 * profile. Any thread may call these. */
#pragma once

#include "lib/analysis/branches.h"
#include "lib/analysis/search.h"

typedef enum
{
  ROWS_FUNCTIONS,
  ROWS_CALLERS,
  ROWS_DESCENDANTS,
} RowsType;

typedef enum
{
  SORT_TOTAL,
  SORT_SELF,
  SORT_NAME,
  SORT_MODULE,
  N_SORT_KEYS,
} SortKey;

/* A hash of the functions on a row's path. It identifies the row in every profile of a recording. */
typedef uint64_t RowKey;

#define ROW_KEY_NONE ((RowKey) 0)

/* The invisible parent of the top-level rows. */
#define ROW_KEY_ROOT ((RowKey) 1)

typedef struct
{
  RowKey key;
  FunctionCost cost; /* the function is ID_NONE in the "N more" row that ends a truncated level */
  size_t n_hidden;   /* the N of that row */
  bool has_children;
  uint32_t first_child;
  uint32_t n_children; /* 0 unless it is open */
} Row;

typedef struct
{
  RowsType type;
  FunctionId function; /* whose callers or descendants */
  SortKey sort;
  bool is_reversed;     /* by default numbers descend and text ascends */
  GHashTable *pages;    /* RowKey to number of pages of children; absent rows are collapsed */
  bool opens_hot_paths; /* also expand the heaviest branches */
  RowKey hottest_from;  /* opens the hottest path from this row */
  RowKey kept;          /* this row is shown even if it lies beyond the last page */
} RowsQuery;

typedef struct
{
  Profile *profile;
  Search *search;     /* whose matches are marked, or NULL */
  GArray *rows;       /* of Row: the root, then parents before their children */
  size_t n_top_level; /* shown or not */
  uint32_t depth;
  RowKey hottest_end;
} Rows;

RowKey row_key_for_child (RowKey parent, FunctionId function);

GHashTable *pages_new (void);
GHashTable *pages_copy (GHashTable *pages);
guint pages_get (GHashTable *pages, RowKey key);
void pages_set (GHashTable *pages, RowKey key, guint n_pages);

/* `search`, if not NULL, filters the function list and marks matches in the other panes. The call may add to
 * `query->pages`. `*branches` is a cache for the next call: pass NULL at first, and free it at the end. */
Rows *rows_new (Profile *profile, Search *search, const RowsQuery *query, BranchTree **branches);
void rows_free (Rows *self);
