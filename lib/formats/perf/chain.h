/* Makes one stack of a perf sample's address, call chain, branch records, registers and stack bytes.
 *
 * perf has no way to say that a stack was cut. Our writer ends such a chain with one PERF_CONTEXT_USER more
 * than its StackEnd, which other readers pass over.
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

/* Sets `stack`, which is valid until the next call and while the record is. `arch` is that of the recorded
 * kernel. */
void perf_chain_build (PerfChain *self,
                       const PerfRecord *record,
                       const PerfSample *sample,
                       const PerfAttr *attr,
                       Arch arch,
                       EventStack *stack);
