#include "lib/model/function-matcher.h"

struct FunctionMatcher
{
  GHashTable *by_key; /* each stands under its module's build id, and under its file's name */
};

FunctionMatcher *
function_matcher_new (void)
{
  FunctionMatcher *self = g_new (FunctionMatcher, 1);

  self->by_key = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  return self;
}

void
function_matcher_free (FunctionMatcher *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->by_key);
  g_free (self);
}

/* NULL for a function that is in no file. */
static const Module *
find_file (const Catalog *catalog, const Function *function)
{
  const Module *module = function->module != ID_NONE ? catalog_get_module (catalog, function->module) : NULL;

  return module != NULL && module->type == BINARY_FILE ? module : NULL;
}

static bool
is_original (const Module *module, const Function *function)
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
      const Original original = { find_file (catalog, function), function };

      if (original.module == NULL || !is_original (original.module, function))
        continue;
      g_hash_table_insert (self->by_key, make_key (original.module, function, true),
                           g_memdup2 (&original, sizeof original));
      g_hash_table_insert (self->by_key, make_key (original.module, function, false),
                           g_memdup2 (&original, sizeof original));
    }
}

const Original *
function_matcher_find (const FunctionMatcher *self, const Catalog *catalog, const Function *function)
{
  const Module *module = find_file (catalog, function);

  if (module == NULL || is_original (module, function) || g_hash_table_size (self->by_key) == 0)
    return NULL;

  g_autofree char *key = make_key (module, function, module->build_id.size > 0);
  const Original *original = g_hash_table_lookup (self->by_key, key);

  return original != NULL && (function->start == 0 || function->start == original->function->start) ? original
                                                                                                    : NULL;
}
