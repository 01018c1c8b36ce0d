/* Named ranges of addresses. Where they overlap, the one added last wins.
 * A zeroed struct is an empty table. Use it from one thread. */
#pragma once

#include <stdbool.h>

#include "lib/symbols/range-map.h"

typedef struct
{
  uint64_t start;
  uint64_t end;
  const char *name;   /* not demangled */
  const char *module; /* or NULL */
} TableSymbol;

typedef struct
{
  GArray *symbols; /* TableSymbol */
  RangeMap ranges;
  GStringChunk *text;
} SymbolTable;

void symbol_table_clear (SymbolTable *self);

/* A copy that lives as long as the table, with a NUL after it. */
const char *symbol_table_keep_bytes (SymbolTable *self, const void *bytes, size_t size);

/* The same, truncated to LIMIT_NAME_BYTES. */
const char *symbol_table_keep_text (SymbolTable *self, const char *text, size_t length);

/* The strings of `symbol` are not copied: they must outlive the table, or come from the functions above. */
void symbol_table_add (SymbolTable *self, const TableSymbol *symbol);

/* NULL outside every symbol. Valid until the next addition. */
const TableSymbol *symbol_table_lookup (SymbolTable *self, uint64_t address);

/* Whether the name looks like one that a linker script gives to the edge of a section: `_stext`,
 * `__lock_text_start`. A function may have the same address. Takes NULL. */
bool symbol_is_section_marker (const char *name);

/* Sorts an array of TableSymbol whose sizes are not known, and ends each where the next begins, or
 * after `max_size` bytes. Of those at one address, only the first that is no section marker stays. */
void table_symbols_close_gaps (GArray *symbols, uint64_t max_size);
