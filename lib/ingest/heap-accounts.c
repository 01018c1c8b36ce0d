#include "lib/ingest/heap-accounts.h"

static int
compare_addresses (gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
  const uint64_t first = ((const Block *) a)->address;
  const uint64_t second = ((const Block *) b)->address;

  return (first > second) - (first < second);
}

void
heap_accounts_init (HeapAccounts *self)
{
  *self = (HeapAccounts){
    .mappings = g_tree_new_full (compare_addresses, NULL, g_free, NULL),
    .sites = g_array_new (FALSE, FALSE, sizeof (Site)),
  };
}

void
heap_accounts_clear (HeapAccounts *self)
{
  block_table_clear (&self->blocks);
  g_tree_unref (self->mappings);
  g_array_unref (self->sites);
  id_map_clear (&self->site_ids);
}

void
heap_accounts_forget_sites (HeapAccounts *self)
{
  for (size_t i = 0; i < self->blocks.n_slots && self->sites->len > 0; i++)
    self->blocks.slots[i].site = SITE_NONE;
  for (GTreeNode *node = g_tree_node_first (self->mappings); node != NULL; node = g_tree_node_next (node))
    ((Block *) g_tree_node_key (node))->site = SITE_NONE;
  g_array_set_size (self->sites, 0);
  id_map_clear (&self->site_ids);
  self->bytes = self->peak_bytes = 0;
}

uint32_t
heap_accounts_intern_site (HeapAccounts *self, ThreadId thread, StackId stack)
{
  const Site site = { .thread = thread, .stack = stack, .row = ID_NONE, .peak_number = self->peak_number };
  uint32_t id = id_map_lookup (&self->site_ids, id_pair (thread, stack));

  if (id == ID_NONE)
    {
      id = self->sites->len;
      id_map_insert (&self->site_ids, id_pair (thread, stack), id);
      g_array_append_val (self->sites, site);
    }
  return id;
}

uint64_t
heap_accounts_get_bytes_at_peak (const HeapAccounts *self, const Site *site)
{
  return site->peak_number == self->peak_number ? site->bytes_at_peak : site->bytes;
}

/* Adds `change` bytes to the heap and to site `id`. A release passes the negated size, which wraps around. */
static inline void
add_bytes (HeapAccounts *self, uint32_t id, uint64_t change)
{
  Site *site;

  self->size += change;
  self->highest_size = MAX (self->highest_size, self->size);
  if (G_UNLIKELY (id == SITE_NONE))
    return;
  site = heap_accounts_get_site (self, id);
  site->bytes_at_peak = heap_accounts_get_bytes_at_peak (self, site);
  site->peak_number = self->peak_number;
  site->bytes += change;
  self->bytes += change;
  if (self->bytes > self->peak_bytes)
    {
      self->peak_bytes = self->bytes;
      self->peak_ns = self->now_ns;
      self->peak_number++;
    }
}

void
heap_accounts_allocate (HeapAccounts *self, const Block *block)
{
  Block old;

  if (G_UNLIKELY (block->address == 0))
    return;
  if (G_UNLIKELY (block_table_insert (&self->blocks, block, &old)))
    add_bytes (self, old.site, -old.size);
  add_bytes (self, block->site, block->size);
}

Block
heap_accounts_release (HeapAccounts *self, uint64_t address)
{
  Block old = { 0 };

  if (block_table_remove (&self->blocks, address, &old))
    add_bytes (self, old.site, -old.size);
  return old;
}

static void
keep_mapping (HeapAccounts *self, Block block, uint64_t start, uint64_t end)
{
  block.address = start;
  block.size = end - start;
  if (start < end)
    g_tree_insert (self->mappings, g_memdup2 (&block, sizeof block), NULL);
}

/* The last mapping that starts below `end`, or NULL. */
static const Block *
find_mapping_below (const HeapAccounts *self, uint64_t end)
{
  GTreeNode *above = g_tree_lower_bound (self->mappings, &(Block){ .address = end });
  GTreeNode *node = above != NULL ? g_tree_node_previous (above) : g_tree_node_last (self->mappings);

  return node != NULL ? g_tree_node_key (node) : NULL;
}

Block
heap_accounts_unmap (HeapAccounts *self, uint64_t address, uint64_t size)
{
  const uint64_t end = address + size;
  Block released = { 0 };

  for (const Block *found; address < end && (found = find_mapping_below (self, end)) != NULL &&
                           found->address + found->size > address;)
    {
      const Block old = *found;
      const uint64_t cut_start = MAX (old.address, address);
      const uint64_t cut_end = MIN (old.address + old.size, end);

      g_tree_remove (self->mappings, &old);
      keep_mapping (self, old, old.address, cut_start);
      keep_mapping (self, old, cut_end, old.address + old.size);
      add_bytes (self, old.site, cut_start - cut_end);
      released = (Block){ cut_start, released.size + (cut_end - cut_start), old.site, old.row };
    }
  return released;
}

void
heap_accounts_map (HeapAccounts *self, const Block *block)
{
  if (block->address == 0 || block->address + block->size <= block->address)
    return;
  heap_accounts_unmap (self, block->address, block->size);
  keep_mapping (self, *block, block->address, block->address + block->size);
  add_bytes (self, block->site, block->size);
}

static int
compare_rows (gconstpointer a, gconstpointer b)
{
  const uint32_t first = ((const Block *) a)->row;
  const uint32_t second = ((const Block *) b)->row;

  return (first > second) - (first < second);
}

static void
list_block (GArray *blocks, const Block *block)
{
  if (block->address != 0 && block->site != SITE_NONE)
    g_array_append_vals (blocks, block, 1);
}

GArray *
heap_accounts_list_blocks (const HeapAccounts *self)
{
  GArray *blocks = g_array_new (FALSE, FALSE, sizeof (Block));

  for (size_t i = 0; i < self->blocks.n_slots; i++)
    list_block (blocks, &self->blocks.slots[i]);
  for (GTreeNode *node = g_tree_node_first (self->mappings); node != NULL; node = g_tree_node_next (node))
    list_block (blocks, g_tree_node_key (node));
  g_array_sort (blocks, compare_rows);
  return blocks;
}
