/* Builds an EventStack from a perf sample's IP, call chain, branch records, registers and stack bytes.
 *
 * perf.data cannot mark a stack as truncated. Our writer ends such a chain with StackEnd + 1
 * PERF_CONTEXT_USER markers, which other readers ignore.
 *
 * Use each PerfChain from one thread. */
#pragma once

#include "lib/formats/perf/record.h"

/* The memory that a stack points to. A zeroed struct is ready for use. */
typedef struct
{
  uint64_t *addresses;
  size_t capacity;
  uint64_t registers[64];
  UserState user_state;
} PerfChain;

void perf_chain_clear (PerfChain *self);

/* Fills `stack`, which is valid until the next call or until the record is freed. `arch` is the recorded
 * kernel's architecture. */
void perf_chain_build (PerfChain *self,
                       const PerfRecord *record,
                       const PerfSample *sample,
                       const PerfAttr *attr,
                       Arch arch,
                       EventStack *stack);
