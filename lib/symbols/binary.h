/* A Binary is one body of code that frames lie in: an ELF file, the vDSO, the kernel, or the
 * anonymous memory of one process. The store finds each once, however many processes map it, and owns
 * it. One thread calls the store; any thread may use a binary. */
#pragma once

#include "lib/event.h"
#include "lib/util/error.h"

typedef struct BinaryStore BinaryStore;
typedef struct Binary Binary;
typedef struct JitHistory JitHistory;       /* in lib/symbols/jit-history.h */
typedef struct KernelSymbols KernelSymbols; /* in lib/symbols/kernel-symbols.h */

/* Saved in files. */
typedef enum
{
  BINARY_FILE = 0,      /* the vDSO too; offsets are in the file */
  BINARY_KERNEL = 1,    /* offsets are addresses */
  BINARY_ANONYMOUS = 2, /* JIT code, and whatever lies in no mapping; offsets are a JitHistory's */
} BinaryType;

typedef struct
{
  bool is_live;                  /* pids, inodes and the kernel are those of this machine, now */
  const char *sysroot;           /* where the recorded machine's files are; NULL for here */
  const char *kallsyms;          /* a file to name the kernel from, or NULL */
  KernelSymbols *running_kernel; /* for a live store to share, if engines use them too; or NULL */
} BinarySearch;

BinaryStore *binary_store_new (const BinarySearch *search);
void binary_store_free (BinaryStore *self);

/* The binary behind a mapping of `pid` (or PID_UNKNOWN), called at the first frame in it, while the
 * process is likely to be alive. NULL for anonymous memory. A file that is missing, or is another
 * build, still gives a binary: one without names. */
Binary *binary_store_get_file (BinaryStore *self, const EventMap *map, int32_t pid);

/* Whether the above can give NULL for a mapping of this path. */
bool binary_path_may_be_anonymous (const char *path);

/* A new binary for the anonymous code of one process, named from its perf-PID.map. */
Binary *binary_store_add_anonymous (BinaryStore *self, int32_t pid);

Binary *binary_store_get_kernel (BinaryStore *self);

uint32_t binary_store_get_n_binaries (const BinaryStore *self);

/* Takes all binaries but the kernel and those in the set `kept` out of the store. They work until the array
 * is freed, which any thread may do while the store lives. */
GPtrArray *binary_store_retire (BinaryStore *self, GHashTable *kept);

/* In a store that is not live, this machine's kallsyms is used only after this shows that it fits. */
void binary_store_identify_kernel (BinaryStore *self, const KernelIdentity *identity);

/* Adds a name that a producer knows to every binary of the path `symbol->module`, present or future. */
void binary_store_add_file_symbol (BinaryStore *self, const EventSymbol *symbol);

/* The same for one binary, with `symbol->start` as an offset in it. */
void binary_add_symbol (Binary *self, const EventSymbol *symbol);

/* The code of an anonymous binary. With the second call, it holds all that was listed before `time_ns`. */
JitHistory *binary_get_jit_history (const Binary *self);
void binary_follow_jit_map (Binary *self, int64_t time_ns);

/* For the anonymous code of a live process, a random number above UINT32_MAX; else 0. */
uint64_t binary_get_token (const Binary *self);

BinaryType binary_get_type (const Binary *self);

/* As the process saw it, without " (deleted)"; "[kernel]" and "[anonymous]" for those types. */
const char *binary_get_path (const Binary *self);

/* The recorded id, or else the one in the file that was found. */
const BuildId *binary_get_build_id (const Binary *self);

/* Copies up to `size` bytes from `offset` in the file of the very build that ran, and returns how many.
 * It takes a few system calls. */
size_t binary_read (Binary *self, uint64_t offset, void *bytes, size_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (BinaryStore, binary_store_free)
