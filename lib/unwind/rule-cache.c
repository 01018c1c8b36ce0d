#include "lib/unwind/rule-cache.h"

#include <stdlib.h>

#include "lib/unwind/tables.h"
#include "lib/util/id-map.h"

enum
{
  N_RECENT = 1 << 13,
};

typedef struct
{
  uint64_t layout_id; /* 0 in a free entry */
  uint64_t address;
  Rule rule;
} RecentRule;

typedef struct
{
  UnwindTables *tables;
  IdMap rule_ids; /* by offset, with UNWIND_EXACT */
} KnownBinary;

struct RuleCache
{
  RecentRule recent[N_RECENT]; /* direct-mapped, so a warm frame costs one cache line */
  GHashTable *binaries;        /* Binary to KnownBinary */
  GArray *rules;               /* of Rule */
  GPtrArray *frames;           /* of Dwarf_Frame */
};

static void
known_binary_free (gpointer data)
{
  KnownBinary *known = data;

  unwind_tables_free (known->tables);
  id_map_clear (&known->rule_ids);
  g_free (known);
}

RuleCache *
rule_cache_new (void)
{
  RuleCache *self = g_new0 (RuleCache, 1);

  self->binaries = g_hash_table_new_full (NULL, NULL, NULL, known_binary_free);
  self->rules = g_array_new (FALSE, FALSE, sizeof (Rule));
  self->frames = g_ptr_array_new_with_free_func (free);
  return self;
}

void
rule_cache_free (RuleCache *self)
{
  if (self == NULL)
    return;
  g_ptr_array_unref (self->frames);
  g_array_unref (self->rules);
  g_hash_table_unref (self->binaries);
  g_free (self);
}

static KnownBinary *
get_known_binary (RuleCache *self, Binary *binary)
{
  KnownBinary *known = g_hash_table_lookup (self->binaries, binary);

  if (known == NULL)
    {
      known = g_new0 (KnownBinary, 1);
      known->tables = unwind_tables_new (binary, self->frames);
      g_hash_table_insert (self->binaries, binary, known);
    }
  return known;
}

static Rule
find_rule (RuleCache *self, Process *process, uint64_t address)
{
  const uint64_t exact = address & UNWIND_EXACT;
  CodePlace place;

  if (!process_locate (process, address & ~UNWIND_EXACT, &place))
    return (Rule){ .type = RULE_NONE, .is_false = true };
  if (binary_get_type (place.binary) != BINARY_FILE)
    return (Rule){ .type = RULE_FRAME_POINTER };

  KnownBinary *known = get_known_binary (self, place.binary);
  const uint32_t id = id_map_lookup (&known->rule_ids, place.offset | exact);

  if (id != ID_NONE)
    return g_array_index (self->rules, Rule, id);

  const Rule rule = unwind_tables_find_rule (known->tables, place.offset, exact != 0);

  id_map_insert (&known->rule_ids, place.offset | exact, self->rules->len);
  g_array_append_val (self->rules, rule);
  return rule;
}

Rule
rule_cache_get (RuleCache *self, Process *process, uint64_t layout_id, uint64_t address)
{
  RecentRule *recent = &self->recent[hash_u64 (address + (layout_id << 20)) % N_RECENT];

  if (G_UNLIKELY (recent->address != address || recent->layout_id != layout_id))
    *recent = (RecentRule){ layout_id, address, find_rule (self, process, address) };
  return recent->rule;
}

Dwarf_Frame *
rule_cache_get_frame (const RuleCache *self, const Rule *rule)
{
  return g_ptr_array_index (self->frames, rule->frame);
}
