/* The accounts of one heap: which blocks and mappings are in use, and how many bytes each site holds now
 * and held at the peak. A site is a thread and a stack. Use it from one thread. */
#pragma once

#include "lib/ingest/block-table.h"
#include "lib/model/samples.h"

/* Of a block that counts for the heap's size alone. */
#define SITE_NONE ID_NONE

typedef struct
{
  ThreadId thread;
  StackId stack;
  uint32_t row; /* the owner's; ID_NONE at first */
  uint64_t bytes;

  /* What it held at the peak of that number, noted at its first change after that peak. */
  uint64_t bytes_at_peak;
  uint64_t peak_number;
} Site;

typedef struct
{
  BlockTable blocks;
  GTree *mappings; /* of Block */
  GArray *sites;
  IdMap site_ids;

  uint64_t size;
  uint64_t highest_size; /* the owner may lower it */
  int64_t now_ns;        /* the owner sets it */

  /* Of the blocks that have a site */
  uint64_t bytes;
  uint64_t peak_bytes;
  uint64_t peak_number;
  int64_t peak_ns;
} HeapAccounts;

void heap_accounts_init (HeapAccounts *self);
void heap_accounts_clear (HeapAccounts *self);

/* Forgets the sites and the peak. The blocks stay, with SITE_NONE. */
void heap_accounts_forget_sites (HeapAccounts *self);

uint32_t heap_accounts_intern_site (HeapAccounts *self, ThreadId thread, StackId stack);

static inline Site *
heap_accounts_get_site (const HeapAccounts *self, uint32_t site)
{
  return &g_array_index (self->sites, Site, site);
}

/* Each replaces what had that address, whose release went unrecorded. */
void heap_accounts_allocate (HeapAccounts *self, const Block *block);
void heap_accounts_map (HeapAccounts *self, const Block *block);

/* Each returns what it released, as one block; its address is 0 if there was nothing. */
Block heap_accounts_release (HeapAccounts *self, uint64_t address);
Block heap_accounts_unmap (HeapAccounts *self, uint64_t address, uint64_t size);

uint64_t heap_accounts_get_bytes_at_peak (const HeapAccounts *self, const Site *site);

/* The blocks and mappings in use that have a site, as Block, by row. The caller frees it. */
GArray *heap_accounts_list_blocks (const HeapAccounts *self);
