#include "lib/analysis/flame.h"

struct Flame
{
  Profile *profile;
  GArray *boxes;      /* of FlameBox */
  GArray *row_starts; /* of uint32_t, one more than there are rows */
  uint32_t zoomed;
  bool omits_narrow;
  bool omits_deep;
};

/* The source of a box: a call tree node in a top-down graph, a branch in a bottom-up one. */
typedef struct
{
  NodeId node;
  const Branch *branch;
  FunctionId function;
  uint64_t total;
} Origin;

typedef struct
{
  Flame *flame;
  BranchTree *callers; /* NULL for top-down */
  GArray *origins;     /* the Origin of each box */
  GArray *children;    /* of Origin */
} Builder;

static FlameBox *
box_at (const Flame *self, uint32_t box)
{
  return &g_array_index (self->boxes, FlameBox, box);
}

static void
add_box (Builder *builder, const Origin *origin, uint32_t parent, uint64_t start)
{
  Flame *flame = builder->flame;
  const uint32_t index = flame->boxes->len;
  const uint32_t row = parent != ID_NONE ? box_at (flame, parent)->row + 1 : 0;
  const FlameBox box = { origin->function, row, parent, ID_NONE, start, 0, origin->total };

  if (row == flame->row_starts->len)
    g_array_append_val (flame->row_starts, index);
  g_array_append_val (flame->boxes, box);
  g_array_append_vals (builder->origins, origin, 1);
  if (parent == ID_NONE)
    return;

  FlameBox *above = box_at (flame, parent);
  if (above->widest_child == ID_NONE || box_at (flame, above->widest_child)->total < box.total)
    above->widest_child = index;
}

/* Returns the self weight. Reads the call tree directly, because a BranchTree would sum and sort every
 * callee, though few of thousands may be wide enough to draw. */
static uint64_t
list_callees (Builder *builder, const Origin *origin, uint64_t least_total)
{
  const Profile *profile = builder->flame->profile;
  const BlockArray *nodes = call_tree_get_nodes (profile_get_tree (profile));
  uint64_t rest = origin->total;

  for (NodeId id = block_array_at (nodes, CallNode, origin->node)->first_child; id != ID_NONE && rest > 0;)
    {
      const CallNode *node = block_array_at (nodes, CallNode, id);
      const Origin child = { id, NULL, node->function, profile_get_node_total (profile, id) };

      rest -= child.total;
      if (child.total >= least_total)
        g_array_append_val (builder->children, child);
      id = node->next_sibling;
    }
  return rest;
}

static uint64_t
list_callers (Builder *builder, const Origin *origin, uint64_t least_total)
{
  size_t n_callers;
  const Branch *const *callers = branch_tree_get_children (builder->callers, origin->branch, &n_callers);

  for (size_t i = 0; i < n_callers && callers[i]->total >= least_total; i++)
    {
      const Origin child = { ID_NONE, callers[i], callers[i]->function, callers[i]->total };

      g_array_append_val (builder->children, child);
    }
  return origin->branch->self;
}

/* Fills `builder->children`, and sets the box's self weight. */
static void
list_children (Builder *builder, uint32_t box, uint64_t least_total)
{
  const Origin *origin = &g_array_index (builder->origins, Origin, box);

  g_array_set_size (builder->children, 0);
  box_at (builder->flame, box)->self =
      (builder->callers != NULL ? list_callers : list_callees) (builder, origin, MAX (least_total, 1));
}

static bool
zoom_further (Builder *builder, FunctionId function)
{
  list_children (builder, builder->flame->zoomed, 1);
  for (guint i = 0; i < builder->children->len; i++)
    if (g_array_index (builder->children, Origin, i).function == function)
      {
        add_box (builder, &g_array_index (builder->children, Origin, i), builder->flame->zoomed++, 0);
        return true;
      }
  return false;
}

static int
compare_origins (gconstpointer a, gconstpointer b, gpointer catalog)
{
  return catalog_compare_functions (catalog, ((const Origin *) a)->function, ((const Origin *) b)->function);
}

/* Children that are too narrow to draw leave a gap to the right of the others. */
static void
add_children (Builder *builder, uint32_t parent, uint64_t least_total)
{
  Flame *flame = builder->flame;

  list_children (builder, parent, least_total);

  const FlameBox box = *box_at (flame, parent);
  uint64_t start = box.start;

  if (builder->children->len > 0 && box.row - flame->zoomed >= FLAME_MAX_ROWS)
    {
      flame->omits_deep = true;
      return;
    }
  g_array_sort_with_data (builder->children, compare_origins,
                          (gpointer) profile_get_catalog (flame->profile));
  for (guint i = 0; i < builder->children->len; i++)
    {
      const Origin *child = &g_array_index (builder->children, Origin, i);

      add_box (builder, child, parent, start);
      start += child->total;
    }
  flame->omits_narrow |= start - box.start < box.total - box.self;
}

static Flame *
lay_out (Profile *profile, BranchTree *callers, const GArray *zoom, uint32_t n_columns)
{
  Flame *self = g_new0 (Flame, 1);
  g_autoptr (GArray) origins = g_array_new (false, false, sizeof (Origin));
  g_autoptr (GArray) children = g_array_new (false, false, sizeof (Origin));
  Builder builder = { self, callers, origins, children };
  const Origin root = { NODE_ROOT, callers != NULL ? branch_tree_get_root (callers) : NULL,
                        FUNCTION_ID_EVERYTHING, profile_get_total (profile) };

  self->profile = profile_ref (profile);
  self->boxes = g_array_new (false, false, sizeof (FlameBox));
  self->row_starts = g_array_new (false, false, sizeof (uint32_t));
  add_box (&builder, &root, ID_NONE, 0);
  while (zoom != NULL && self->zoomed < zoom->len)
    if (!zoom_further (&builder, g_array_index (zoom, FunctionId, self->zoomed)))
      break;

  const uint64_t width = box_at (self, self->zoomed)->total;
  const uint64_t least_total = width / MAX (n_columns, 1) + (width % MAX (n_columns, 1) != 0);
  for (uint32_t box = self->zoomed; box < self->boxes->len; box++)
    add_children (&builder, box, least_total);
  g_array_append_val (self->row_starts, self->boxes->len);
  return self;
}

Flame *
flame_new_top_down (Profile *profile, const GArray *zoom, uint32_t n_columns)
{
  return lay_out (profile, NULL, zoom, n_columns);
}

Flame *
flame_new_bottom_up (BranchTree *callers, const GArray *zoom, uint32_t n_columns)
{
  return lay_out (branch_tree_get_profile (callers), callers, zoom, n_columns);
}

void
flame_free (Flame *self)
{
  if (self == NULL)
    return;
  profile_unref (self->profile);
  g_array_unref (self->boxes);
  g_array_unref (self->row_starts);
  g_free (self);
}

Profile *
flame_get_profile (const Flame *self)
{
  return self->profile;
}

uint32_t
flame_get_n_boxes (const Flame *self)
{
  return self->boxes->len;
}

const FlameBox *
flame_get_box (const Flame *self, uint32_t box)
{
  return box_at (self, box);
}

uint32_t
flame_get_zoomed_box (const Flame *self)
{
  return self->zoomed;
}

uint32_t
flame_get_n_rows (const Flame *self)
{
  return self->row_starts->len - 1;
}

uint32_t
flame_get_row_start (const Flame *self, uint32_t row)
{
  return g_array_index (self->row_starts, uint32_t, MIN (row, flame_get_n_rows (self)));
}

bool
flame_omits_narrow (const Flame *self)
{
  return self->omits_narrow;
}

bool
flame_omits_deep (const Flame *self)
{
  return self->omits_deep;
}

void
flame_get_edges (const Flame *self, uint32_t box, double *left, double *right)
{
  const double width = (double) box_at (self, self->zoomed)->total;
  const FlameBox *inner = box_at (self, box);

  *left = box <= self->zoomed ? 0 : (double) inner->start / width;
  *right = box <= self->zoomed ? 1 : (double) (inner->start + inner->total) / width;
}

uint32_t
flame_find_at (const Flame *self, uint32_t row, double x)
{
  for (uint32_t box = flame_get_row_start (self, row); box < flame_get_row_start (self, row + 1); box++)
    {
      double left, right;

      flame_get_edges (self, box, &left, &right);
      if (x < right)
        return x >= left ? box : ID_NONE;
    }
  return ID_NONE;
}

GArray *
flame_get_path (const Flame *self, uint32_t box)
{
  GArray *path = g_array_new (false, false, sizeof (FunctionId));

  g_array_set_size (path, box_at (self, box)->row);
  for (const FlameBox *step = box_at (self, box); step->row > 0; step = box_at (self, step->parent))
    g_array_index (path, FunctionId, step->row - 1) = step->function;
  return path;
}

uint32_t
flame_find_path (const Flame *self, const GArray *path)
{
  uint32_t found = 0;

  for (uint32_t row = 1; row <= path->len && box_at (self, found)->row == row - 1; row++)
    for (uint32_t box = flame_get_row_start (self, row); box < flame_get_row_start (self, row + 1); box++)
      if (box_at (self, box)->parent == found &&
          box_at (self, box)->function == g_array_index (path, FunctionId, row - 1))
        {
          found = box;
          break;
        }
  return found;
}
