/* Finds the files that hold a stripped binary's debug information. Any thread may call these; each ElfFile
 * returned is for one thread, and is NULL if not found. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/symbols/elf-file.h"

/* The separate debug file of `binary`, whose own file is `file`. */
ElfFile *debug_file_open (Binary *binary, ElfFile *file);

/* The path and build id of the file into which dwz moved the shared DWARF of `debug`; empty if none. */
const char *debug_file_read_shared_link (ElfFile *debug, BuildId *id);

/* Opens the dwz file that `debug` links to. */
ElfFile *debug_file_open_shared (Binary *binary, ElfFile *debug);

/* The symbol table that is compressed into `file` as MiniDebugInfo. */
ElfFile *debug_file_open_mini (ElfFile *file);
bool debug_file_has_mini (const ElfFile *file);
