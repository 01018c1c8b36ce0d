#include "lib/model/function-matcher.h"

FunctionMatcher *
function_matcher_new (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
}

/* NULL for a function that is in no file. */
static const Module *
find_file (const Catalog *catalog, const Function *function)
{
  const Module *module = function->module != ID_NONE ? catalog_get_module (catalog, function->module) : NULL;

  return module != NULL && module->type == BINARY_FILE ? module : NULL;
}

static bool
is_complete (const Module *module, const Function *function)
{
  return module->build_id.size > 0 && module->owner == 0 && function->start != 0;
}

static char *
make_key (const Module *module, const Function *function, bool by_build_id)
{
  g_autofree char *binary =
      by_build_id ? build_id_to_hex (&module->build_id) : g_path_get_basename (module->path);

  return g_strdup_printf ("%x %s\n%s", function->flags & FUNCTION_INLINED, binary, function->name);
}

void
function_matcher_add (FunctionMatcher *self, const Catalog *catalog)
{
  for (FunctionId id = 0; id < catalog_get_n_functions (catalog); id++)
    {
      const Function *function = catalog_get_function (catalog, id);
      const FunctionMatch match = { find_file (catalog, function), function };

      if (match.module == NULL || !is_complete (match.module, function))
        continue;
      g_hash_table_insert (self, make_key (match.module, function, true), g_memdup2 (&match, sizeof match));
      g_hash_table_insert (self, make_key (match.module, function, false), g_memdup2 (&match, sizeof match));
    }
}

const FunctionMatch *
function_matcher_find (FunctionMatcher *self, const Catalog *catalog, const Function *function)
{
  const Module *module = find_file (catalog, function);

  if (module == NULL || is_complete (module, function) || g_hash_table_size (self) == 0)
    return NULL;

  g_autofree char *key = make_key (module, function, module->build_id.size > 0);
  const FunctionMatch *match = g_hash_table_lookup (self, key);

  return match != NULL && (function->start == 0 || function->start == match->function->start) ? match : NULL;
}
