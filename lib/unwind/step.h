/* Applies one rule: turns the registers of a frame into those of its caller. After a failure they
 * are as they were. Use these from the thread that owns the rule. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/unwind/frame.h"

typedef enum
{
  STEP_OK,
  STEP_NOT_COPIED, /* the caller's frame is outside the copy */
  STEP_FAILED,
  STEP_OUTERMOST, /* there is no caller */
} StepResult;

StepResult step_by_offsets (Registers *registers, const StackCopy *stack, const Rule *rule);
StepResult step_by_row (Registers *registers, const StackCopy *stack, Dwarf_Frame *row, bool is_signal);
StepResult step_by_frame_pointer (Registers *registers, const StackCopy *stack);
