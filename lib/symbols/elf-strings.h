/* The names of an ELF symbol table. A large program has many megabytes of them and a profile needs few, so
 * those stay in the file and are read one by one. Use it on the file's thread. */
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
  const char *bytes; /* NULL if they are left in `binary` */
  uint64_t size;
  Binary *binary;
  uint64_t file_offset;
} ElfStrings;

/* The names for the symbol table `section_name`. `binary` is the one whose own file that is, or NULL. The
 * file outlives the result. */
ElfStrings elf_strings_open (ElfFile *file, const char *section_name, Binary *binary);

/* "" if there is none. The result lasts as long as the file, unless it is `room->str`. */
const char *elf_strings_get (const ElfStrings *self, uint32_t offset, GString *room);
