/* What the tests of lib/symbols/ share: programs built in the scratch directory, and answers as text.
 * Text lasts as long as the test. */
#pragma once

#include "lib/symbols/symbolizer.h"
#include "tests/support/testing.h"

/* A store with its symbolizer. */
typedef struct
{
  BinaryStore *store;
  Symbolizer *symbolizer;
} Lookup;

Lookup lookup_init (BinarySearch search);
void lookup_clear (Lookup *self);

/* The binary for a mapping of `path` of which nothing else is known. */
Binary *lookup_file (const Lookup *self, const char *path);

/* "outer;inner", with "?" for a function that has no name; "" if nothing is known. */
const char *lookup_names (const Lookup *self, Binary *binary, uint64_t offset);

/* The outermost function, which has to be there. Its text is valid until the next look-up. */
Symbol lookup_function (const Lookup *self, Binary *binary, uint64_t offset);

/* Builds tests/data/names/calls.c and twin.c with a compiler and its options. */
void build_calls (const char *compiler, const char *output);

/* Where binutils say that something lies in a file. */
typedef struct
{
  uint64_t offset;
  uint64_t address;
  uint64_t size;
} Extent;

Extent extent_of_section (const char *path, const char *section);

/* The first symbol in .text that has this name, mangled. */
Extent extent_of_symbol (const char *path, const char *symbol);

const char *build_id_text_of (const char *path);
const char *absolute_path (const char *relative);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Lookup, lookup_clear)
