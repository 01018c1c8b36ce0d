/* SPDX-License-Identifier: GPL-2.0-only */
/* The walk over CPython's frames. */
#pragma once

#include "lib/runtimes/python/layout.h"

typedef struct
{
  uint64_t thread; /* the PyThreadState to look at next */
  uint64_t cframe; /* the _PyCFrame of the present native call; 0 until the thread is found */
  uint64_t frame;
} PythonWalk;

/* Of a code object that is in the buffer. */
RUNTIME_FUNCTION uint32_t
python_check_code (const RuntimeWalk *walk, const PythonLayout *layout)
{
  return (uint32_t) (runtime_get_word (walk, layout->code_name) * 31 +
                     runtime_get_word (walk, layout->code_lines)) *
             31 +
         runtime_get_u32 (walk, layout->code_first_line);
}

RUNTIME_FUNCTION RuntimeStep
python_find_thread (RuntimeWalk *walk, const PythonLayout *layout, PythonWalk *self)
{
  if (self->thread == 0)
    self->thread =
        runtime_read_word (walk, runtime_read_word (walk, layout->runtime + layout->runtime_interpreters) +
                                     layout->interpreter_threads);
  if (!runtime_fill_buffer (walk, self->thread, layout->thread_id + sizeof (uint64_t)))
    return RUNTIME_STEP_DONE;
  if (runtime_get_word (walk, layout->thread_id) != walk->thread_pointer)
    {
      self->thread = runtime_get_word (walk, layout->thread_next);
      return self->thread != 0 ? RUNTIME_STEP_AGAIN : RUNTIME_STEP_DONE;
    }
  self->cframe = runtime_get_word (walk, layout->thread_frame);
  self->frame = runtime_read_word (walk, self->cframe + sizeof (uint64_t));
  return self->frame != 0 ? RUNTIME_STEP_AGAIN : RUNTIME_STEP_DONE;
}

RUNTIME_FUNCTION RuntimeStep
python_step (RuntimeWalk *walk)
{
  const PythonLayout *layout = (const PythonLayout *) walk->process.layout;
  PythonWalk *self = (PythonWalk *) walk->state;

  if (self->cframe == 0)
    return python_find_thread (walk, layout, self);
  if (self->frame == 0)
    return RUNTIME_STEP_DONE;
  if (!runtime_fill_buffer (walk, self->frame, layout->frame_size))
    return RUNTIME_STEP_FAILED;

  const uint64_t code = runtime_get_word (walk, layout->frame_code);

  walk->frame = (RuntimeFrame){
    .code = code,
    .position = (uint32_t) (runtime_get_word (walk, layout->frame_instruction) - code),
    .ends_call = walk->buffer[layout->frame_is_entry],
    .anchor = (uint32_t) self->cframe,
  };
  self->frame = runtime_get_word (walk, layout->frame_previous);
  if (walk->frame.ends_call)
    self->cframe = runtime_read_word (walk, self->cframe + 2 * sizeof (uint64_t));
  if (!runtime_fill_buffer (walk, code, layout->code_instructions))
    return RUNTIME_STEP_FAILED;
  walk->frame.check = python_check_code (walk, layout);
  return RUNTIME_STEP_FRAME;
}
