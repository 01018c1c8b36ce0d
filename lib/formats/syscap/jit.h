/* The JIT map of a Sysprof capture: names for addresses that its writer made up. Every writer counts from
 * the same address, so a process's own entry comes before another's. Use it from one thread. */
#pragma once

#include "lib/event.h"
#include "lib/util/id-map.h"

typedef struct SyscapJit SyscapJit;

/* Maps with different `space` numbers never give the same address. */
SyscapJit *syscap_jit_new (uint16_t space);
void syscap_jit_free (SyscapJit *self);

/* `pid` wrote the entry. Processes whose stacks have used the address already get its name now. */
void syscap_jit_add (SyscapJit *self, int32_t pid, uint64_t address, const char *name, const EventSink *sink);

/* NULL if the address has no name. */
const char *syscap_jit_find (const SyscapJit *self, int32_t pid, uint64_t address);

/* The address to put in a stack of `pid`: the same, unless it is made up. The process is then given the
 * name, once: `told` is the caller's record of that. */
uint64_t
syscap_jit_translate (SyscapJit *self, int32_t pid, uint64_t address, IdMap *told, const EventSink *sink);
