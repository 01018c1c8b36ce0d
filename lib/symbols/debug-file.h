/* Finds the files that hold what was stripped from a binary. Each result is a handle for one thread,
 * or NULL. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/symbols/elf-file.h"

/* The separate debug file of `binary`, whose own file is `file`. */
ElfFile *debug_file_open (Binary *binary, ElfFile *file);

/* The same for a caller that has not opened the binary's own file. */
ElfFile *elf_file_open_debug (Binary *binary);

/* The id of the file into which dwz moved the shared part of the DWARF in `debug`; unknown if none. */
BuildId debug_file_get_shared_id (ElfFile *debug);

/* That file. */
ElfFile *debug_file_open_shared (Binary *binary, ElfFile *debug);

/* The symbol table that is compressed into `file` as MiniDebugInfo. */
ElfFile *debug_file_open_mini (ElfFile *file);
bool debug_file_has_mini (const ElfFile *file);
