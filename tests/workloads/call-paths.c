/* Walks down a graph of 256 functions, by frame pointers. Each calls one of three others, most often the
 * first, so that a few paths are hot and very many are not, as in a large program.
 * Usage: call-paths [CPU milliseconds [depth]] */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum
{
  N_STEPS = 256,
};

typedef struct
{
  uint64_t random;
  int64_t depth_left;
} Walk;

typedef void Step (Walk *walk);

#define FOR_16(macro, high)                                                                                  \
  macro (high##0) macro (high##1) macro (high##2) macro (high##3) macro (high##4) macro (high##5)            \
      macro (high##6) macro (high##7) macro (high##8) macro (high##9) macro (high##a) macro (high##b)        \
          macro (high##c) macro (high##d) macro (high##e) macro (high##f)
#define FOR_64(macro, a, b, c, d) FOR_16 (macro, a) FOR_16 (macro, b) FOR_16 (macro, c) FOR_16 (macro, d)
#define FOR_EACH_STEP(macro)                                                                                 \
  FOR_64 (macro, 0, 1, 2, 3) FOR_64 (macro, 4, 5, 6, 7) FOR_64 (macro, 8, 9, a, b) FOR_64 (macro, c, d, e, f)

#define DECLARE_STEP(hex) static Step step_##hex;
#define LIST_STEP(hex) step_##hex,

FOR_EACH_STEP (DECLARE_STEP)

static Step *const steps[N_STEPS] = { FOR_EACH_STEP (LIST_STEP) };

static inline __attribute__ ((always_inline)) void
take_step (Walk *walk, uint32_t number)
{
  walk->random = walk->random * 6364136223846793005U + 1442695040888963407U;

  const uint32_t dice = (uint32_t) (walk->random >> 60);

  for (volatile uint32_t left = 200 + number * 4; left > 0; left--)
    continue;
  if (walk->depth_left-- > 0)
    steps[(number * 37 + 11 + (dice > 12) * 101 + (dice > 14) * 53) % N_STEPS](walk);
}

#define DEFINE_STEP(hex)                                                                                     \
  static void step_##hex (Walk *walk)                                                                        \
  {                                                                                                          \
    take_step (walk, 0x##hex);                                                                               \
  }

FOR_EACH_STEP (DEFINE_STEP)

int
main (int argc, char **argv)
{
  const int64_t cpu_ms = argc > 1 ? strtol (argv[1], NULL, 10) : 2000;
  const int64_t depth = argc > 2 ? strtol (argv[2], NULL, 10) : 24;
  const clock_t start = clock ();
  Walk walk = { 0 };

  while ((clock () - start) / (CLOCKS_PER_SEC / 1000) < cpu_ms)
    for (int i = 0; i < 20; i++)
      {
        walk.depth_left = depth;
        steps[0](&walk);
      }
  return 0;
}
