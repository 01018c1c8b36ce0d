/* SPDX-License-Identifier: GPL-2.0-only */
/* Where one version of CPython keeps what its walk needs. For any thread, the kernel and the preloaded
 * library. */
#pragma once

#include "lib/runtimes/walk.h"

typedef struct
{
  uint64_t runtime; /* the address of _PyRuntime */
  uint32_t version; /* as PY_VERSION_HEX */

  /* Offsets, each named for its structure and member. */
  uint16_t runtime_interpreters;
  uint16_t interpreter_threads;
  uint8_t thread_next, thread_frame, thread_id;
  uint8_t frame_code, frame_previous, frame_instruction, frame_is_entry, frame_size;
  uint8_t code_first_line, code_file, code_name, code_lines, code_instructions;
} PythonLayout;

_Static_assert(sizeof (PythonLayout) <= sizeof ((RuntimeProcess *) 0)->layout, "the kernel's map holds it");

/* False for a version that is not known. */
static inline bool
python_layout_init (PythonLayout *self, uint32_t version, uint64_t runtime)
{
  *self = (PythonLayout){ runtime, version, 40, 16, 8, 56, 152, 32, 48, 56, 68, 72, 72, 112, 128, 136, 184 };
  return version >> 16 == 0x030b;
}
