/* Which rows a pane shows of a profile, and in which order. Each level is cut to some pages, so that
 * the main loop's work follows what the user has opened, not the size of the profile.
 * Any thread may call these. */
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

/* A hash of the functions on a row's path, which names the row across the profiles of a recording. */
typedef uint64_t RowKey;

#define ROW_KEY_NONE ((RowKey) 0)

/* The unseen parent of the top level. */
#define ROW_KEY_ROOT ((RowKey) 1)

typedef struct
{
  RowKey key;
  FunctionCost cost; /* of ID_NONE in the row that ends a level which is cut */
  size_t n_hidden;   /* in that row: how many it stands for */
  bool has_children;
  uint32_t first_child;
  uint32_t n_children; /* 0 unless it is open */
} Row;

typedef struct
{
  RowsType type;
  FunctionId function; /* whose callers or descendants */
  SortKey sort;
  bool is_reversed;     /* figures start with the greatest, and text with A */
  GHashTable *pages;    /* from RowKey to the pages shown under that row; rows without are closed */
  bool opens_hot_paths; /* besides those */
  RowKey hottest_from;  /* opens the hottest path from this row */
  RowKey kept;          /* is shown even if it lies beyond the pages */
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

/* A search, which may be NULL, narrows the list of functions. It may add to `query->pages`.
 * `*branches` (NULL at first; the caller frees it) keeps work for the next call. */
Rows *rows_new (Profile *profile, Search *search, const RowsQuery *query, BranchTree **branches);
void rows_free (Rows *self);
