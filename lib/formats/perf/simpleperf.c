#include "lib/formats/perf/simpleperf.h"

#include "lib/formats/perf/perf-data.h"
#include "lib/symbols/kallsyms-line.h"
#include "lib/util/line-splitter.h"

#define OFFSET_UNKNOWN UINT64_MAX

typedef enum
{
  FILE_KERNEL = 0,
  FILE_MODULE = 1,
  FILE_ELF = 2,
} FileType;

/* The fields of simpleperf's protocol buffers, with their wire types: 0 for a number, 2 for bytes. */
typedef enum
{
  TAG_FILE_PATH = 1 << 3 | 2,
  TAG_FILE_TYPE = 2 << 3,
  TAG_FILE_LOWEST_ADDRESS = 3 << 3,
  TAG_FILE_SYMBOL = 4 << 3 | 2,
  TAG_FILE_ELF = 6 << 3 | 2,
  TAG_ELF_LOWEST_OFFSET = 1 << 3,
  TAG_SYMBOL_ADDRESS = 1 << 3,
  TAG_SYMBOL_SIZE = 2 << 3,
  TAG_SYMBOL_NAME = 3 << 3 | 2,
} Tag;

typedef struct
{
  uint64_t tag;
  uint64_t number;
  Cursor bytes;
} Field;

typedef struct
{
  uint64_t address;
  uint64_t size;
  char *name;
} FileSymbol;

typedef struct
{
  char *path;
  uint64_t type;
  uint64_t lowest_address; /* of its code */
  uint64_t lowest_offset;
  GArray *symbols;
} File;

struct SimpleperfSymbols
{
  EventSink sink;
  GHashTable *waiting; /* File, by path */
};

static void
symbol_clear (gpointer data)
{
  g_free (((FileSymbol *) data)->name);
}

static File *
file_new (void)
{
  File *file = g_new0 (File, 1);

  file->lowest_offset = OFFSET_UNKNOWN;
  file->symbols = g_array_new (FALSE, FALSE, sizeof (FileSymbol));
  g_array_set_clear_func (file->symbols, symbol_clear);
  return file;
}

static void
file_free (gpointer data)
{
  File *file = data;

  g_free (file->path);
  g_array_unref (file->symbols);
  g_free (file);
}

SimpleperfSymbols *
simpleperf_symbols_new (EventSink sink)
{
  SimpleperfSymbols *self = g_new (SimpleperfSymbols, 1);

  self->sink = sink;
  self->waiting = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, file_free);
  return self;
}

void
simpleperf_symbols_free (SimpleperfSymbols *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->waiting);
  g_free (self);
}

static void
emit_symbols (SimpleperfSymbols *self, const File *file, SymbolScope scope, uint64_t shift)
{
  Event event = event_init (EVENT_SYMBOL);

  for (guint i = 0; i < file->symbols->len; i++)
    {
      const FileSymbol *symbol = &g_array_index (file->symbols, FileSymbol, i);

      event.symbol = (EventSymbol){ scope, symbol->address + shift, symbol->size, symbol->name,
                                    scope == SYMBOL_IN_FILE ? file->path : NULL };
      if (symbol->size > 0)
        event_emit (&self->sink, &event);
    }
}

/* Takes ownership of `file`. */
static void
add_file (SimpleperfSymbols *self, File *file)
{
  if (file->type == FILE_KERNEL)
    emit_symbols (self, file, SYMBOL_IN_KERNEL, 0);
  if (file->type == FILE_KERNEL || file->type == FILE_MODULE || file->path == NULL)
    file_free (file);
  else
    g_hash_table_replace (self->waiting, file->path, file);
}

void
simpleperf_symbols_see_map (SimpleperfSymbols *self, const EventMap *map)
{
  const File *file = g_hash_table_lookup (self->waiting, map->path);
  uint64_t shift = 0;

  if (file == NULL)
    return;

  /* For JIT-compiled Java the decoder sets the offset to the start address, so no shift is needed. Older
   * files have no lowest offset: assume that the code starts at the start of the map. */
  if (file->type == FILE_ELF && map->offset != map->start)
    shift =
        (file->lowest_offset != OFFSET_UNKNOWN ? file->lowest_offset : map->offset) - file->lowest_address;
  emit_symbols (self, file, SYMBOL_IN_FILE, shift);
  g_hash_table_remove (self->waiting, map->path);
}

static void
read_file (File *file, Cursor *bytes)
{
  file->path = g_strdup (cursor_string (bytes));
  file->type = cursor_u32 (bytes);
  file->lowest_address = cursor_u64 (bytes);
  for (uint32_t n_left = cursor_u32 (bytes); n_left > 0 && !bytes->failed; n_left--)
    {
      FileSymbol symbol = { .address = cursor_u64 (bytes) };

      symbol.size = cursor_u32 (bytes);
      symbol.name = g_strdup (cursor_string (bytes));
      g_array_append_val (file->symbols, symbol);
    }
  if (file->type == FILE_ELF && cursor_remaining (bytes) > 0)
    file->lowest_offset = cursor_u64 (bytes);
}

/* False at the end of the message. */
static bool
read_field (Cursor *message, Field *field)
{
  if (cursor_remaining (message) == 0)
    return false;
  field->tag = cursor_varint (message);
  field->number = cursor_varint (message);
  field->bytes = cursor_slice (message, (field->tag & 7) == 2 ? field->number : 0);
  if ((field->tag & 7) != 0 && (field->tag & 7) != 2)
    cursor_fail (message);
  return !message->failed;
}

static void
read_text_field (Field *field, char **text)
{
  g_free (*text);
  *text = perf_read_text (&field->bytes, cursor_remaining (&field->bytes));
}

static void
read_symbol_message (File *file, Cursor *message)
{
  FileSymbol symbol = { 0 };

  for (Field field; read_field (message, &field);)
    if (field.tag == TAG_SYMBOL_ADDRESS)
      symbol.address = field.number;
    else if (field.tag == TAG_SYMBOL_SIZE)
      symbol.size = field.number;
    else if (field.tag == TAG_SYMBOL_NAME)
      read_text_field (&field, &symbol.name);
  if (symbol.name != NULL)
    g_array_append_val (file->symbols, symbol);
}

static void
read_elf_message (File *file, Cursor *message)
{
  file->lowest_offset = 0;
  for (Field field; read_field (message, &field);)
    if (field.tag == TAG_ELF_LOWEST_OFFSET)
      file->lowest_offset = field.number;
}

static void
read_file_message (File *file, Cursor *message)
{
  for (Field field; read_field (message, &field);)
    {
      if (field.tag == TAG_FILE_PATH)
        read_text_field (&field, &file->path);
      else if (field.tag == TAG_FILE_TYPE)
        file->type = field.number;
      else if (field.tag == TAG_FILE_LOWEST_ADDRESS)
        file->lowest_address = field.number;
      else if (field.tag == TAG_FILE_SYMBOL)
        read_symbol_message (file, &field.bytes);
      else if (field.tag == TAG_FILE_ELF)
        read_elf_message (file, &field.bytes);
      if (field.bytes.failed)
        cursor_fail (message);
    }
}

void
simpleperf_symbols_read_files (SimpleperfSymbols *self, Cursor *bytes, bool is_protobuf)
{
  while (cursor_remaining (bytes) > 0)
    {
      Cursor entry = cursor_slice (bytes, cursor_u32 (bytes));

      if (cursor_remaining (&entry) == 0)
        continue;

      File *file = file_new ();

      (is_protobuf ? read_file_message : read_file) (file, &entry);
      if (entry.failed)
        {
          file_free (file);
          cursor_fail (bytes);
        }
      else
        add_file (self, file);
    }
}

static void
read_kallsyms_line (const char *text, size_t length, gpointer data)
{
  SimpleperfSymbols *self = data;
  Event event = event_init (EVENT_SYMBOL);
  KallsymsLine line;

  if (!kallsyms_line_parse (text, length, &line) || !line.is_code)
    return;

  g_autofree char *name = perf_read_text (&line.name, cursor_remaining (&line.name));

  event.symbol = (EventSymbol){ .scope = SYMBOL_IN_KERNEL, .start = line.start, .name = name };
  event_emit (&self->sink, &event);
}

void
simpleperf_symbols_read_kallsyms (SimpleperfSymbols *self, Cursor text)
{
  g_autoptr (LineSplitter) lines = line_splitter_new (read_kallsyms_line, self);

  line_splitter_feed (lines, (const char *) text.at, cursor_remaining (&text));
  line_splitter_finish (lines);
}
