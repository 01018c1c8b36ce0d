#include "lib/symbols/go-table.h"

#include "lib/symbols/go-module.h"
#include "lib/symbols/range-map.h"
#include "lib/util/input-limits.h"

enum
{
  MAX_COPY_BYTES = 1 << 30,
  PCDATA_INLINE_INDEX = 2,
  FUNCDATA_INLINE_TREE = 3,
};

/* The words of the header. The last five are offsets in the table. */
typedef enum
{
  WORD_N_FUNCTIONS,
  WORD_N_FILES,
  WORD_TEXT_START, /* 0 from Go 1.26 on */
  WORD_NAMES,
  WORD_UNITS,
  WORD_FILES,
  WORD_VALUES,
  WORD_FUNCTIONS,
  N_WORDS,
} HeaderWord;

/* What differs between the formats, in bytes. */
typedef struct
{
  uint8_t function_gap; /* in a function's record, between its unit and its number of funcdata */
  uint8_t call_size;    /* of a node of an inline tree */
  uint8_t call_name;    /* the offset of a node's name, which the position of the call follows */
} Layout;

static const Layout layout_1_18 = { .function_gap = 3, .call_size = 20, .call_name = 12 };
static const Layout layout_1_20 = { .function_gap = 7, .call_size = 16, .call_name = 4 };

struct GoTable
{
  GPtrArray *copies; /* that the cursors point into */
  const Layout *layout;
  uint8_t instruction_bytes; /* the unit of distances in `values` */
  uint32_t n_functions;
  uint64_t text_start;
  Cursor names;
  Cursor units; /* for each file of each compilation unit, its offset in `files` */
  Cursor files;
  Cursor values;    /* lists that give a number to each instruction of a function */
  Cursor functions; /* sorted pairs of a start and a record's offset, one final start, then the records */
  Cursor func_data; /* empty if it was not found */
};

typedef struct
{
  uint32_t start; /* from the start of the text */
  const char *name;
  uint32_t unit;  /* the index of its first file in `units` */
  uint32_t files; /* this and the next two are offsets in `values`, or 0 */
  uint32_t lines;
  uint32_t inline_indexes;
  Cursor inline_tree;
} GoFunction;

static Cursor
skip (Cursor from, uint64_t size)
{
  cursor_bytes (&from, size);
  return from;
}

/* UINT32_MAX, which is no valid offset, past the end. */
static uint32_t
get_u32 (Cursor array, uint64_t index)
{
  Cursor item = skip (array, index * sizeof (uint32_t));
  const uint32_t value = cursor_u32 (&item);

  return item.failed ? UINT32_MAX : value;
}

/* NULL for text that is empty or out of bounds. */
static const char *
get_text (Cursor texts, uint32_t offset)
{
  Cursor rest = skip (texts, offset);
  const char *text = cursor_string (&rest);

  return text[0] != '\0' ? text : NULL;
}

static uint32_t
get_start (const GoTable *self, uint32_t index)
{
  return get_u32 (self->functions, UINT64_C (2) * index);
}

static bool
find_section (const ElfFile *file, GElf_Shdr *header)
{
  return elf_file_find_section (file, ".gopclntab", header) != NULL ||
         elf_file_find_section (file, ".data.rel.ro.gopclntab", header) != NULL;
}

/* Before Go 1.26, the system's linker merges a position-independent program's table into .data.rel.ro. */
bool
go_table_is_present (const ElfFile *file)
{
  GElf_Shdr header;

  return find_section (file, &header) || elf_file_has_section (file, ".go.buildinfo");
}

/* The number of bytes from `address` to the end of its section; 0 outside every section. */
static uint64_t
measure_rest (const ElfFile *file, uint64_t address)
{
  GElf_Shdr header;

  for (Elf_Scn *section = NULL; (section = elf_nextscn (elf_file_get_elf (file), section)) != NULL;)
    if (gelf_getshdr (section, &header) != NULL && header.sh_type == SHT_PROGBITS &&
        (header.sh_flags & SHF_ALLOC) != 0 && address - header.sh_addr < header.sh_size)
      return header.sh_size - (address - header.sh_addr);
  return 0;
}

/* Copies from `address` to the end of its section. Empty on failure. */
static Cursor
copy_rest (GoTable *self, ElfFile *file, uint64_t address)
{
  const uint64_t rest = measure_rest (file, address);
  const size_t size = MIN (rest, MAX_COPY_BYTES);
  const char *identity = elf_getident (elf_file_get_elf (file), NULL);
  void *bytes = g_try_malloc (size);
  const bool is_read = bytes != NULL && elf_file_read_at (file, address, bytes, size);

  g_ptr_array_add (self->copies, bytes);
  return cursor_init (bytes, is_read ? size : 0,
                      identity[EI_DATA] == ELFDATA2MSB ? G_BIG_ENDIAN : G_LITTLE_ENDIAN);
}

static Cursor
get_part (Cursor table, const uint64_t *words, HeaderWord word)
{
  Cursor rest = skip (table, words[word]);

  return cursor_slice (&rest, words[word + 1] - words[word]);
}

static bool
read_header (GoTable *self, Cursor table)
{
  Cursor header = table;
  const uint32_t magic = cursor_u32 (&header);
  uint64_t words[N_WORDS];

  header = skip (header, 2);
  self->instruction_bytes = cursor_u8 (&header);

  const uint8_t word_bytes = cursor_u8 (&header);

  for (size_t i = 0; i < N_WORDS; i++)
    words[i] = word_bytes == 8 ? cursor_u64 (&header) : cursor_u32 (&header);
  self->layout = magic == GO_MAGIC_1_18 ? &layout_1_18 : &layout_1_20;
  self->n_functions = (uint32_t) words[WORD_N_FUNCTIONS];
  self->text_start = words[WORD_TEXT_START];
  self->names = get_part (table, words, WORD_NAMES);
  self->units = get_part (table, words, WORD_UNITS);
  self->files = get_part (table, words, WORD_FILES);
  self->values = get_part (table, words, WORD_VALUES);
  self->functions = skip (table, words[WORD_FUNCTIONS]);
  return !header.failed && (magic == GO_MAGIC_1_18 || magic == GO_MAGIC_1_20);
}

static bool
fits_text (const GoTable *self, const ElfFile *file)
{
  GElf_Shdr text;

  return elf_file_find_section (file, ".text", &text) != NULL && self->text_start >= text.sh_addr &&
         range_end (self->text_start, get_start (self, self->n_functions)) <=
             range_end (text.sh_addr, text.sh_size);
}

GoTable *
go_table_new (ElfFile *file)
{
  if (!go_table_is_present (file))
    return NULL;

  g_autoptr (GoTable) self = g_new0 (GoTable, 1);
  GoModule module = go_module_find (file);
  GElf_Shdr section;

  if (find_section (file, &section) && section.sh_addr != module.table)
    module = (GoModule){ .table = section.sh_addr };
  self->copies = g_ptr_array_new_with_free_func (g_free);

  const Cursor table = copy_rest (self, file, module.table);

  if (!read_header (self, table))
    return NULL;
  if (self->text_start == 0)
    self->text_start = module.text;
  if (!fits_text (self, file))
    return NULL;
  if (module.func_data - module.table < cursor_remaining (&table))
    self->func_data = skip (table, module.func_data - module.table);
  else
    self->func_data = copy_rest (self, file, module.func_data);
  return g_steal_pointer (&self);
}

void
go_table_free (GoTable *self)
{
  if (self == NULL)
    return;
  g_ptr_array_unref (self->copies);
  g_free (self);
}

static bool
read_function (const GoTable *self, uint32_t index, GoFunction *function)
{
  Cursor record = skip (self->functions, get_u32 (self->functions, UINT64_C (2) * index + 1));

  function->start = cursor_u32 (&record);
  function->name = get_text (self->names, cursor_u32 (&record));

  /* The size of the arguments, the call of deferred functions, and the list of frame sizes. */
  record = skip (record, 3 * sizeof (uint32_t));
  function->files = cursor_u32 (&record);
  function->lines = cursor_u32 (&record);

  const uint32_t n_pcdata = cursor_u32 (&record);

  function->unit = cursor_u32 (&record);
  record = skip (record, self->layout->function_gap);

  const uint8_t n_funcdata = cursor_u8 (&record);
  const Cursor pcdata = cursor_slice (&record, (uint64_t) n_pcdata * sizeof (uint32_t));
  const Cursor funcdata = cursor_slice (&record, n_funcdata * sizeof (uint32_t));

  function->inline_indexes = n_pcdata > PCDATA_INLINE_INDEX ? get_u32 (pcdata, PCDATA_INLINE_INDEX) : 0;
  function->inline_tree = skip (self->func_data, get_u32 (funcdata, FUNCDATA_INLINE_TREE));
  return !record.failed && function->name != NULL && function->start == get_start (self, index);
}

static bool
find_function (const GoTable *self, uint64_t text_offset, GoFunction *function)
{
  uint32_t low = 0;
  uint32_t high = self->n_functions;

  if (text_offset < get_start (self, low) || text_offset >= get_start (self, high))
    return false;
  while (high - low > 1)
    {
      const uint32_t middle = low + (high - low) / 2;

      if (get_start (self, middle) <= text_offset)
        low = middle;
      else
        high = middle;
    }
  return read_function (self, low, function);
}

/* The number that a list gives to the instruction `position` bytes into its function; negative if none. The
 * list has pairs of varints: the change of the number, zigzag-encoded, and the length of code that has it. */
static int32_t
find_value (const GoTable *self, uint32_t list_offset, uint32_t position)
{
  Cursor list = skip (self->values, list_offset);
  uint32_t value = UINT32_MAX;

  if (list_offset == 0)
    return -1;
  for (uint64_t end = 0; end <= position;)
    {
      const uint32_t change = (uint32_t) cursor_varint (&list);
      const uint64_t size = (uint64_t) (uint32_t) cursor_varint (&list) * self->instruction_bytes;

      if (size == 0 || (change == 0 && end > 0))
        return -1;
      value += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
      end += size;
    }
  return (int32_t) value;
}

/* A Symbol with only the file and line at `position`. */
static Symbol
find_line (const GoTable *self, const GoFunction *function, uint32_t position)
{
  const int32_t index = find_value (self, function->files, position);
  const int32_t line = find_value (self, function->lines, position);

  if (index < 0 || line < 0)
    return (Symbol){ 0 };

  const char *file =
      get_text (self->files, get_u32 (self->units, (uint64_t) function->unit + (uint32_t) index));

  return (Symbol){ .file = file, .line = file != NULL ? (uint32_t) line : 0 };
}

/* Fills `symbols` with the calls inlined at `position`, and returns the line of the function itself. A node
 * of the tree names the callee, and points to an instruction that has the caller's line and node. If the tree
 * cannot be followed there are no calls and no line, since the instruction's line is some callee's. */
static Symbol
follow_calls (const GoTable *self, const GoFunction *function, uint32_t position, GArray *symbols)
{
  int32_t callee = INT32_MAX;

  for (int32_t index; (index = find_value (self, function->inline_indexes, position)) >= 0; callee = index)
    {
      Cursor call =
          skip (function->inline_tree, (uint64_t) index * self->layout->call_size + self->layout->call_name);
      Symbol symbol = find_line (self, function, position);

      symbol.name = get_text (self->names, cursor_u32 (&call));
      symbol.flags = FUNCTION_INLINED;
      position = cursor_u32 (&call);

      /* A caller's node comes before its callees'. */
      if (call.failed || symbol.name == NULL || index >= callee || symbols->len + 1 >= LIMIT_INLINE_DEPTH)
        {
          g_array_set_size (symbols, 0);
          return (Symbol){ 0 };
        }
      g_array_prepend_val (symbols, symbol);
    }
  return find_line (self, function, position);
}

void
go_table_resolve (const GoTable *self, uint64_t address, GArray *symbols)
{
  GoFunction function;

  if (!find_function (self, address - self->text_start, &function))
    return;

  /* Even the first instruction may be from a call that was inlined. */
  const char *decl_file = follow_calls (self, &function, 0, symbols).file;
  const uint64_t start = self->text_start + function.start;

  g_array_set_size (symbols, 0);

  Symbol symbol = follow_calls (self, &function, (uint32_t) (address - start), symbols);

  symbol.name = function.name;
  symbol.start = start;
  symbol.decl_file = decl_file;
  g_array_prepend_val (symbols, symbol);
}
