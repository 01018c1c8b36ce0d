/* Finds runtime.moduledata, which says where a Go program's tables are, without the help of a symbol. Use it
 * on the file's thread. */
#pragma once

#include "lib/symbols/elf-file.h"

/* The first four bytes of the function table, by the version of Go that introduced the format. */
#define GO_MAGIC_1_18 UINT32_C (0xfffffff0)
#define GO_MAGIC_1_20 UINT32_C (0xfffffff1)

/* Virtual addresses. */
typedef struct
{
  uint64_t table;
  uint64_t text;
  uint64_t func_data; /* "gofunc", the base of the inline trees; 0 if the module's layout is unknown */
} GoModule;

/* All zeros if the file has no module from Go 1.18 or later. */
GoModule go_module_find (ElfFile *file);
