/* The insides of a binary and of its store, for binary.c and binary-store.c alone. */
#pragma once

#include "lib/os/thread.h"
#include "lib/symbols/binary-private.h"
#include "lib/symbols/write-watcher.h"

struct Binary
{
  BinaryStore *store;
  BinaryType type;
  const char *path;
  BuildId build_id;
  bool is_our_vdso;
  int32_t pid; /* these five for an anonymous binary */
  uint64_t token;
  JitOwner jit_owner;
  JitHistory *jit_history;
  JitMap *jit_map;

  /* Under the store's lock. */
  GStringChunk *text;
  uint32_t generation;
  int held_fd; /* keeps the file within reach if it is deleted, or its mount namespace ends */
  bool is_watched;
  const char *found_path;
  const char *root;
  FileStamp stamp;
  const char *adopted_debug_file;
  GArray *added; /* EventSymbol; or NULL */
};

struct BinaryStore
{
  BinarySearch search;
  int64_t created_s;
  GPtrArray *binaries;
  GHashTable *by_key;  /* by what identifies a mapping */
  GHashTable *by_path; /* the binaries and the added symbols of each path */
  Binary *kernel;
  KernelMatch kernel_match;
  WriteWatcher *jit_watcher;

  pthread_mutex_t lock;
  GStringChunk *text;
  GQueue holders; /* the binaries with a descriptor, oldest first */
  guint max_holders;
  KernelSource kernel_source;
};

/* A copy in the text of the store or of a binary. Call it with the lock held, or before that is shared. */
const char *binary_keep_text (GStringChunk *chunk, const char *text);

/* These take the lock themselves. */

EventSymbol binary_store_keep_symbol (BinaryStore *self, GStringChunk *chunk, const EventSymbol *symbol);
Binary binary_get_snapshot (Binary *self);

/* Takes the descriptor out of `found`. */
void binary_set_file (Binary *self, FoundFile *found);

/* Whether a file was found, can still be opened, and has not been written to. */
bool binary_has_unchanged_file (Binary *self);
