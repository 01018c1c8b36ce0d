#include "lib/runtimes/v8/builtins.h"

#define INTERPRETER "InterpreterEntryTrampoline"
#define CALL_HANDLER "\xff\xd1" /* call rcx */

static V8BuiltinRole
get_role (const char *name)
{
  if (g_str_has_prefix (name, INTERPRETER))
    return V8_BUILTIN_INTERPRETER;
  if (g_str_has_prefix (name, "Baseline"))
    return V8_BUILTIN_BASELINE;
  return g_str_has_suffix (name, "Handler") ? V8_BUILTIN_HANDLER : V8_BUILTIN_PLAIN;
}

static int
compare_starts (const void *a, const void *b)
{
  const uint32_t first = ((const V8Builtin *) a)->start;
  const uint32_t second = ((const V8Builtin *) b)->start;

  return (first > second) - (first < second);
}

static uint64_t
find_lowest_address (const RuntimeFile *file)
{
  uint64_t lowest = UINT64_MAX;
  GHashTableIter iter;
  gpointer name;
  gpointer symbol;

  for (g_hash_table_iter_init (&iter, file->symbols); g_hash_table_iter_next (&iter, &name, &symbol);)
    if (g_str_has_prefix (name, V8_BUILTIN_PREFIX))
      lowest = MIN (lowest, ((const RuntimeSymbol *) symbol)->address);
  return lowest;
}

/* Returns how many bytes they span; 0 if there is no room for them. */
static size_t
list_symbols (V8Builtins *self, const RuntimeFile *file, uint64_t address)
{
  size_t size = 0;
  GHashTableIter iter;
  gpointer name;
  gpointer value;

  for (g_hash_table_iter_init (&iter, file->symbols); g_hash_table_iter_next (&iter, &name, &value);)
    {
      const RuntimeSymbol *symbol = value;
      const uint64_t start = symbol->address - address;

      if (!g_str_has_prefix (name, V8_BUILTIN_PREFIX))
        continue;
      if (self->n_items == V8_MAX_BUILTINS || start > sizeof self->code ||
          symbol->size > sizeof self->code - start)
        return 0;
      self->items[self->n_items++] = (V8Builtin){
        .start = start, .size = symbol->size, .role = get_role ((char *) name + strlen (V8_BUILTIN_PREFIX))
      };
      size = MAX (size, start + symbol->size);
    }
  qsort (self->items, self->n_items, sizeof *self->items, compare_starts);
  return size;
}

bool
v8_builtins_read (V8Builtins *self, const RuntimeFile *file, ElfFile *elf, GError **error)
{
  const uint64_t address = find_lowest_address (file);
  const size_t size = list_symbols (self, file, address);

  if (size == 0 || !elf_file_read_at (elf, address, self->code, size))
    return fail (error, STASHPROF_ERROR_UNSUPPORTED, "it lacks the symbols of V8's built-ins");
  for (const GElf_Phdr *segment = NULL; elf_file_next_segment (elf, PT_LOAD, &segment);)
    if (address - segment->p_vaddr < segment->p_filesz)
      self->file_offset = address - segment->p_vaddr + segment->p_offset;
  for (V8Builtin *item = self->items; item < self->items + self->n_items; item++)
    item->prologue = v8_find_prologue (self->code + item->start, item->size);

  const RuntimeSymbol *interpreter = runtime_file_find_symbol (file, V8_BUILTIN_PREFIX INTERPRETER);
  const uint8_t *call = interpreter != NULL ? memmem (self->code + (interpreter->address - address),
                                                      interpreter->size, CALL_HANDLER, strlen (CALL_HANDLER))
                                            : NULL;

  if (call == NULL)
    return fail (error, STASHPROF_ERROR_UNSUPPORTED, "its interpreter is not one that we know");
  self->interpreter_return = call - self->code + strlen (CALL_HANDLER);
  return true;
}

static int
compare_with_range (const void *key, const void *item)
{
  const uint64_t offset = *(const uint64_t *) key;
  const V8Builtin *builtin = item;

  return offset < builtin->start ? -1 : offset - builtin->start >= builtin->size;
}

const V8Builtin *
v8_builtins_find (const V8Builtins *self, uint64_t file_offset, Code *code)
{
  const uint64_t offset = file_offset - self->file_offset;
  const V8Builtin *found = bsearch (&offset, self->items, self->n_items, sizeof *found, compare_with_range);

  if (found != NULL)
    *code = (Code){ self->code + found->start, found->size, offset - found->start };
  return found;
}
