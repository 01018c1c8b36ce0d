/* Seeded input for property tests: recordings for round trips, and damaged files for readers.
 * The same seed gives the same result on every run. */
#pragma once

#include "lib/formats/format.h"
#include "tests/support/testing.h"

/* Every recording has several named processes with several threads, and a timed kind `cpu` whose
 * stacks have recursion and kernel frames. Times rise by at least a millisecond. Frames are names,
 * awkward ones among them, unless RANDOM_ADDRESSES is given. */
typedef enum
{
  RANDOM_PLAIN = 0,
  RANDOM_ADDRESSES = 1 << 0, /* frames lie in mapped files that do not exist, and in the kernel */
  RANDOM_BUILD_IDS = 1 << 1, /* those files have build ids */
  RANDOM_WEIGHTS = 1 << 2,   /* a `cpu` sample weighs 1 to 9 samples */
  RANDOM_KINDS = 1 << 3,     /* also `cycles`, in events, and `wait`, in nanoseconds, with large weights */
  RANDOM_INLINED = 1 << 4,   /* some names are inlined functions; all have a file and a line */
  RANDOM_CUTS = 1 << 5,      /* some stacks lack their outer frames */
  RANDOM_MARKS = 1 << 6,     /* marks and counters */
} RandomFeatures;

Recording *random_recording_new (uint32_t seed, RandomFeatures features);

/* Writes a recording in a format and reads it again. */
Recording *round_trip (Recording *recording, const Format *format);

/* Reads `n_rounds` copies of `bytes`, each cut short or changed in a few places. Every one must be
 * read or be refused with a message; crashes, hangs and leaks are for Check and the sanitizers to find.
 * Returns how many were read. */
uint32_t read_mutations (const void *bytes, size_t size, uint32_t seed, uint32_t n_rounds);
