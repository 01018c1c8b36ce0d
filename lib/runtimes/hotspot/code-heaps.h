/* Finds the blob at an address of HotSpot's code cache, and keeps copies of blobs. Use it from the thread
 * that owns the processes. */
#pragma once

#include "lib/runtimes/hotspot/blob.h"

typedef struct CodeHeaps CodeHeaps;

/* NULL if the VM has not made its heaps yet. */
CodeHeaps *code_heaps_new (const Jvm *vm, JavaMethods *methods);
void code_heaps_free (CodeHeaps *self);

bool code_heaps_contain (const CodeHeaps *self, uint64_t address);

/* A new reference to the blob whose code holds an address, or NULL. Since the VM reuses the memory, a copy
 * is compared with the process again unless jvm_is_fresh(). */
Blob *code_heaps_find (CodeHeaps *self, uint64_t address, int64_t max_age_us);
