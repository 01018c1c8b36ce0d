/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the mapping that holds an address of the current process. The kernel's own tree of mappings is asked,
 * so a process has whole stacks from its first sample on if its binaries have run before, and no rule is ever
 * applied to code that has replaced its own. */
#pragma once

#include "bpf/kernel.h"

enum
{
  N_CACHED_PROCESSES = 16,
  N_CACHED_MAPPINGS = 8,
};

typedef struct
{
  uint64_t start;
  uint64_t size;
  uint64_t key_bias;    /* an address plus this is its code key */
  uint64_t file_offset; /* of `start`, or NOT_IN_FILE */
} Mapping;

typedef struct
{
  uint64_t version; /* identifies a process, and the state of its mappings */
  uint64_t n_added;
  Mapping mappings[N_CACHED_MAPPINGS];
} ProcessMappings;

typedef struct
{
  Mapping found;
  uint64_t process_key;
  uint64_t n_begun;
  uint64_t node[32]; /* of the tree */
  ProcessMappings processes[N_CACHED_PROCESSES];
} MappingCache;

typedef enum
{
  MAPPING_FOUND,
  MAPPING_NOT_CODE,
  MAPPING_UNKNOWN, /* the tree was changing */
} MappingResult;

/* Call it before the lookups for one stack. */
int mapping_cache_begin (MappingCache *self);

/* Sets `found`, and returns a MappingResult. */
int mapping_cache_find (MappingCache *self, uint64_t address);
