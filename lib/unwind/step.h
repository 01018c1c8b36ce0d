/* Applies one rule: turns the registers of a frame into those of its caller. After a failure they
 * are as they were. Use these from the thread that owns the rule. */
#pragma once

#include "lib/symbols/cfi.h"
#include "lib/unwind/processor.h"

/* After processor.h, which brings the StackCopy that it needs. */
#include "lib/unwind/plain-steps.h"

/* All that a table's row says, for the few that do not fit in a Rule. */
typedef struct
{
  CfiRow row;
  const CfiSection *section; /* holds the expressions */
  bool is_signal;            /* the "caller" is code that a signal interrupted */
} FullRule;

StepResult step_by_dwarf (const Processor *processor,
                          Registers *registers,
                          const StackCopy *stack,
                          const FullRule *rule);
