#include "lib/runtimes/runtime.h"

#include <fnmatch.h>

const RuntimeSymbol *
runtime_file_find_symbol (const RuntimeFile *self, const char *name)
{
  return g_hash_table_lookup (self->symbols, name);
}

uint64_t
runtime_find_symbol (const Runtime *self, const char *name)
{
  const RuntimeSymbol *symbol = runtime_file_find_symbol (self->file, name);

  return symbol != NULL ? symbol->address + self->bias : 0;
}

bool
runtime_name_matches (const char *name, const char *const *patterns)
{
  while (*patterns != NULL && fnmatch (*patterns, name, 0) != 0)
    patterns++;
  return *patterns != NULL;
}
