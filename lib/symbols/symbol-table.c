#include "lib/symbols/symbol-table.h"

#include "lib/util/input-limits.h"
#include "lib/util/sort.h"

void
symbol_table_clear (SymbolTable *self)
{
  g_clear_pointer (&self->symbols, g_array_unref);
  g_clear_pointer (&self->text, g_string_chunk_free);
  range_map_clear (&self->ranges);
}

const char *
symbol_table_keep_bytes (SymbolTable *self, const void *bytes, size_t size)
{
  if (self->text == NULL)
    self->text = g_string_chunk_new (16 << 10);
  return g_string_chunk_insert_len (self->text, bytes, (gssize) size);
}

const char *
symbol_table_keep_text (SymbolTable *self, const char *text, size_t length)
{
  return symbol_table_keep_bytes (self, text, MIN (length, LIMIT_NAME_BYTES));
}

void
symbol_table_add (SymbolTable *self, const TableSymbol *symbol)
{
  if (self->symbols == NULL)
    self->symbols = g_array_new (FALSE, FALSE, sizeof (TableSymbol));
  range_map_add (&self->ranges, symbol->start, symbol->end, self->symbols->len);
  g_array_append_vals (self->symbols, symbol, 1);
}

const TableSymbol *
symbol_table_lookup (SymbolTable *self, uint64_t address)
{
  const uint32_t index = range_map_lookup (&self->ranges, address);

  return index != ID_NONE ? &g_array_index (self->symbols, TableSymbol, index) : NULL;
}

bool
symbol_is_section_marker (const char *name)
{
  return name != NULL && name[0] == '_' &&
         (g_str_has_suffix (name, "text") || g_str_has_suffix (name, "_start") ||
          g_str_has_suffix (name, "_begin") || g_str_has_suffix (name, "_end") ||
          g_str_has_prefix (name, "__start_") || g_str_has_prefix (name, "__end_"));
}

void
table_symbols_close_gaps (GArray *symbols, uint64_t max_size)
{
  guint n_kept = 0;

  sort_by_leading_u64 (symbols);
  for (guint i = 0; i < symbols->len; i++)
    {
      TableSymbol symbol = g_array_index (symbols, TableSymbol, i);

      if (n_kept > 0)
        {
          TableSymbol *previous = &g_array_index (symbols, TableSymbol, n_kept - 1);

          if (previous->start == symbol.start)
            {
              if (symbol.name != NULL && symbol_is_section_marker (previous->name) &&
                  !symbol_is_section_marker (symbol.name))
                previous->name = symbol.name;
              continue;
            }
          previous->end = MIN (previous->end, symbol.start);
        }
      symbol.end = range_end (symbol.start, max_size);
      g_array_index (symbols, TableSymbol, n_kept++) = symbol;
    }
  g_array_set_size (symbols, n_kept);
}
