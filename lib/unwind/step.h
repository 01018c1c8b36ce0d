/* Applies one rule: turns the registers of a frame into those of its caller. After a failure they
 * are as they were. Use these from the thread that owns the rule. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/unwind/processor.h"

/* After processor.h, which brings the StackCopy that it needs. */
#include "lib/unwind/plain-steps.h"

StepResult step_by_dwarf (const Processor *processor,
                          Registers *registers,
                          const StackCopy *stack,
                          Dwarf_Frame *frame,
                          bool is_signal);
