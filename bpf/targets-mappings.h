/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the executable mappings of an untracked process, which no tracepoint reports. That is done just
 * before a stack that needs them, so a program has names however briefly it runs. */
#pragma once

#include "bpf/targets-record.h"
#include "bpf/walk.h"

enum
{
  MAX_LISTING_STEPS = 1 << 15, /* mappings of any kind, and the gaps between them */
  MAP_RECORD_AT = 32 << 10,    /* in a scratch's bytes, after any payload and kernel stack */
  MAP_RECORD_SIZE_MASK = 0xff8,
  LISTING_ENDED = -1,
};

/* False if the current process is tracked, or the recorder knows its mappings. */
int listing_begin (Scratch *scratch);

/* Moves on by one mapping or gap. Returns the size of its record, 0 if it needs none, or LISTING_ENDED. */
int listing_step (Scratch *scratch);
