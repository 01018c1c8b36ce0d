#include "lib/symbols/folded-names.h"

#include "lib/symbols/demangle.h"

enum
{
  MAX_SHOWN_NAMES = 3,
  PREFIX_LETTERS = 2,
};

bool
folded_names_linker_drops_symbols (const ElfFile *file)
{
  return elf_file_has_section (file, ".note.gnu.gold-version");
}

bool
folded_names_linker_can_fold (ElfFile *file)
{
  static const char *const signatures[] = { "LLD ", "mold ", "Wild " };
  GElf_Shdr header;
  const Elf_Data *comment = elf_file_read_section (file, elf_file_find_section (file, ".comment", &header));

  for (size_t i = 0; comment != NULL && i < G_N_ELEMENTS (signatures); i++)
    if (memmem (comment->d_buf, comment->d_size, signatures[i], strlen (signatures[i])) != NULL)
      return true;
  return folded_names_linker_drops_symbols (file);
}

/* The name as written in the source: a constructor has several mangled names, and compilers add suffixes such
 * as ".localalias". NULL for a reserved name, which libraries use for internal aliases. */
static char *
get_source_name (const char *name)
{
  char *demangled = demangle (name);

  if (demangled != NULL || name[0] == '_' || name[0] == '\0')
    return demangled;
  return g_strndup (name, strcspn (name, "."));
}

/* Whether `name` is an alias of `plain` like tc_malloc or fopen64. A longer prefix, as in fast_read, is
 * not. */
static bool
is_variant (const char *name, const char *plain)
{
  return (g_str_has_prefix (name, plain) && g_str_equal (name + strlen (plain), "64")) ||
         (strcspn (name, "_") == PREFIX_LETTERS && name[PREFIX_LETTERS] == '_' &&
          g_str_equal (name + PREFIX_LETTERS + 1, plain));
}

static int
compare_names (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const char *const *) a, *(const char *const *) b);
}

char *
folded_names_join (const char *const *names, size_t n_names)
{
  g_autoptr (GPtrArray) duplicates = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);

  for (size_t i = 0; i < n_names; i++)
    {
      g_autofree char *name = get_source_name (names[i]);

      if (name == NULL || g_hash_table_contains (seen, name) ||
          (duplicates->len > 0 &&
           (is_variant (name, duplicates->pdata[0]) || is_variant (duplicates->pdata[0], name))))
        continue;
      g_hash_table_add (seen, name);
      g_ptr_array_add (duplicates, g_steal_pointer (&name));
    }
  if (duplicates->len < 2)
    return NULL;
  g_ptr_array_sort (duplicates, compare_names);

  GString *text = g_string_new (duplicates->pdata[0]);
  const guint n_shown = duplicates->len > MAX_SHOWN_NAMES + 1 ? MAX_SHOWN_NAMES : duplicates->len;

  for (guint i = 1; i < n_shown; i++)
    g_string_append_printf (text, " | %s", (const char *) duplicates->pdata[i]);
  if (n_shown < duplicates->len)
    g_string_append_printf (text, " | %u more", duplicates->len - n_shown);
  return g_string_free (text, FALSE);
}
