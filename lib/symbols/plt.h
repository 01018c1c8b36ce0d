/* Names the stubs through which x86-64 code calls into other libraries, as `malloc@plt`.
 * Use it on the file's thread. */
#pragma once

#include "lib/symbols/elf-symbols.h"

#define PLT_SUFFIX "@plt"

/* Adds the stubs of `file`, which is `binary`'s own, to `named`. `functions` has its own functions. */
void plt_add_symbols (ElfFile *file, Binary *binary, ElfSymbols *functions, SymbolTable *named);
