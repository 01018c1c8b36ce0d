/* Names a frame of HotSpot's generated code, and steps to its caller. Use it from the thread that owns the
 * processes. */
#pragma once

#include "lib/runtimes/hotspot/code-heaps.h"

typedef struct
{
  Runtime runtime;
  JvmState state;
  Jvm vm;
  JavaMethods *methods;
  CodeHeaps *heaps;
  uint64_t call_stub_return; /* where a method returns to if the VM called it */

  /* The VM's routines in assembly, which have neither frames nor unwind tables. */
  uint64_t assembly_start;
  uint64_t assembly_size;
} HotSpot;

/* For a frame whose program counter is in the code heaps. */
StepResult hotspot_step (HotSpot *self, const VisitedFrame *frame, MixedStack *stack);
