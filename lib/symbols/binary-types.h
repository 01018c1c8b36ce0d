/* The types of lib/symbols/binary.h, for the modules that binaries are built on. They suit any thread. */
#pragma once

#include "lib/event.h"

typedef struct BinaryStore BinaryStore;
typedef struct Binary Binary;
typedef struct ElfFile ElfFile;             /* in lib/symbols/elf-file.h */
typedef struct JitHistory JitHistory;       /* in lib/symbols/jit-history.h */
typedef struct KernelSymbols KernelSymbols; /* in lib/symbols/kernel-symbols.h */

/* Saved in files. */
typedef enum
{
  BINARY_FILE = 0,      /* the vDSO too; offsets are in the file */
  BINARY_KERNEL = 1,    /* offsets are addresses */
  BINARY_ANONYMOUS = 2, /* JIT code, and whatever lies in no mapping; offsets are a JitHistory's */
} BinaryType;

/* Whether a function has FUNCTION_PLUMBING. `name` may be NULL. */
typedef bool (*BinaryPlumbingTest) (const char *name);

typedef struct
{
  bool is_live;                  /* pids, inodes and the kernel are those of this machine, now */
  const char *sysroot;           /* where the recorded machine's files are; NULL for here */
  const char *kallsyms;          /* a file to name the kernel from, or NULL */
  KernelSymbols *running_kernel; /* for a live store to share, if engines use them too; or NULL */
} BinarySearch;
