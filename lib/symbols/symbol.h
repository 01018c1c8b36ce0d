/* What a lookup in a binary finds. These are plain values, for any thread. */
#pragma once

#include "lib/event.h"

/* The best source of names for a binary. Saved in files; greater is better. */
typedef enum
{
  NAMES_NONE = 0,     /* the binary was not found */
  NAMES_EXPORTED = 1, /* stripped: dynamic symbols and unwind ranges */
  NAMES_SYMBOLS = 2,  /* a whole symbol table */
  NAMES_LINES = 3,    /* DWARF */
} NameQuality;

typedef struct
{
  const char *name;      /* demangled; NULL if there is none */
  uint64_t start;        /* the offset at which the function begins, named or not, which tells two of
                          * one name apart; the offset asked for if unknown; 0 for inlined code */
  const char *module;    /* a kernel module or "bpf", without brackets; else NULL */
  const char *decl_file; /* where the function is written, or NULL */
  const char *file;      /* where execution stood in it, or NULL */
  uint32_t line;
  FunctionFlags flags; /* INLINED, JIT, PROGRAM */
} Symbol;
