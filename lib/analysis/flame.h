/* The layout of a flame graph, for both the window and the SVG. It never changes, and any thread may read it.
 * Row 0 is the root. Siblings are sorted by name, so boxes keep their order while a recording grows. */
#pragma once

#include "lib/analysis/branches.h"

enum
{
  FLAME_MAX_ROWS = 1000, /* under the zoomed box; zooming further shows the next ones */
};

typedef struct Flame Flame;

typedef struct
{
  FunctionId function;
  uint32_t row;
  uint32_t parent;       /* the index of a box; ID_NONE for the root */
  uint32_t widest_child; /* or ID_NONE */
  uint64_t start;        /* the weight to its left, within the zoomed box */
  uint64_t self;
  uint64_t total;
} FlameBox;

/* `zoom` (NULL for none) is the path of FunctionIds from below the root to the box that fills the width; it
 * is followed as far as it exists in the tree. Boxes narrower than 1/`n_columns` of the width are omitted. */
Flame *flame_new_top_down (Profile *profile, const GArray *zoom, uint32_t n_columns);

/* `callers` is the caller tree of `[Everything]`. It caches its branches, which speeds up the next zoom. */
Flame *flame_new_bottom_up (BranchTree *callers, const GArray *zoom, uint32_t n_columns);
void flame_free (Flame *self);

Profile *flame_get_profile (const Flame *self);

/* Row by row, from left to right. The zoomed box and those above it are alone in their rows. */
uint32_t flame_get_n_boxes (const Flame *self);
const FlameBox *flame_get_box (const Flame *self, uint32_t box);
uint32_t flame_get_zoomed_box (const Flame *self);
uint32_t flame_get_n_rows (const Flame *self);

/* The first box of a row; for the row after the last, the number of boxes. */
uint32_t flame_get_row_start (const Flame *self, uint32_t row);

/* Whether boxes were left out for being narrow, or for lying too deep. */
bool flame_omits_narrow (const Flame *self);
bool flame_omits_deep (const Flame *self);

/* A box's edges, from 0 to 1. */
void flame_get_edges (const Flame *self, uint32_t box, double *left, double *right);

/* The box at `x`, from 0 to 1, or ID_NONE. */
uint32_t flame_find_at (const Flame *self, uint32_t row, double x);

/* A box's path, in the form of `zoom`. The caller frees it. */
GArray *flame_get_path (const Flame *self, uint32_t box);

/* The deepest box on a path. */
uint32_t flame_find_path (const Flame *self, const GArray *path);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Flame, flame_free)
