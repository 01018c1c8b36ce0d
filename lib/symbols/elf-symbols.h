/* The functions in the symbol tables of a binary's ELF files. Use it on the files' thread. */
#pragma once

#include "lib/symbols/elf-strings.h"
#include "lib/symbols/symbol-table.h"

typedef struct ElfSymbols ElfSymbols;

ElfSymbols *elf_symbols_new (void);
void elf_symbols_free (ElfSymbols *self);

/* Adds a file's symbols; call it for up to three files, before the first lookup. `file` and `binary` are as
 * for elf_strings_open(). The tables are read through `reader`, which is `file` or a temporary handle of the
 * same file: freeing that handle releases the tables' memory. */
void elf_symbols_add (ElfSymbols *self, ElfFile *file, ElfFile *reader, Binary *binary);

/* The innermost function at `address`, under the best of its aliases or as "a | b" if it was folded; or NULL.
 * Valid until the next call; its name lasts as long as `self`. */
const TableSymbol *elf_symbols_find_function (ElfSymbols *self, uint64_t address);

/* The same for a label, which has no size and reaches to the next symbol. */
const TableSymbol *elf_symbols_find_label (ElfSymbols *self, uint64_t address);
