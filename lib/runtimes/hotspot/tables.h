/* Decodes HotSpot's compressed tables of lines and of inlined calls. For any thread.
 *
 * `lowest_byte` is the least value that a byte of a number can have: 0, or 1 from version 20. */
#pragma once

#include "lib/util/cursor.h"

/* One call among those that were inlined at an address. */
typedef struct
{
  uint32_t caller; /* the offset of its scope; 0 in the compiled method itself */
  uint32_t method; /* an index into the nmethod's metadata */
  uint32_t bci;    /* the bytecode index */
} JvmScope;

/* The source line of a bytecode index; 0 if the table has none, or is damaged. */
uint32_t jvm_find_line (Cursor table, uint8_t lowest_byte, uint32_t bci);

/* False if there is no valid scope at `offset`. A caller's offset is always lower, so chains end. */
bool jvm_read_scope (Cursor table, uint8_t lowest_byte, uint32_t offset, JvmScope *scope);
