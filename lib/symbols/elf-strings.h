/* The string table of an ELF symbol table. A profile needs few of a large program's megabytes of names, so a
 * large table stays on disk and names are read one by one. Use it on the file's thread. */
#pragma once

#include "lib/symbols/elf-file.h"

enum
{
  /* Symbols can share their text, so copies of long names could outgrow the file by far. */
  MAX_COPIED_NAME_BYTES = 4096,
};

/* A zeroed struct has no names. */
typedef struct
{
  const char *bytes; /* NULL if the names are read from `binary` on demand */
  uint64_t size;
  Binary *binary;
  uint64_t file_offset;
} ElfStrings;

/* Opens the strings of the symbol table `section_name`. Pass `binary` if `file` is its own file, not a debug
 * file; else NULL. `file` must outlive the result. */
ElfStrings elf_strings_open (ElfFile *file, const char *section_name, Binary *binary);

/* "" for a bad offset. The result is either `room->str` or valid as long as the file. */
const char *elf_strings_get (const ElfStrings *self, uint32_t offset, GString *room);
