/* Which functions of several profiles are the same one. Any thread may make a pairing. */
#pragma once

#include "lib/analysis/diff/noise.h"
#include "lib/analysis/profile.h"

typedef struct
{
  const char *name; /* these three as the last profile that has the function gives them */
  const char *module;
  FunctionFlags flags;
  FunctionId functions[N_SIDES]; /* one of those that it stands for in each side's last profile, or ID_NONE */
} Pair;

/* Finds the functions of `profile` among `pairs`, an array of Pair, and appends the others. `indices` then
 * maps each FunctionId to its pair.
 *
 * Pairs by name and module. What is left over is paired by name alone, and then the processes, where
 * there is only one choice: a program or a library may have been renamed between the runs. */
void pairing_add (GArray *pairs, const Profile *profile, Side side, IdMap *indices);
