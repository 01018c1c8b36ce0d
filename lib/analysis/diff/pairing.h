/* Matches the functions of several profiles with each other. Any thread may call it. */
#pragma once

#include "lib/analysis/diff/noise.h"
#include "lib/analysis/profile.h"

typedef struct
{
  const char *name; /* name, module and flags are from the last profile that has the function */
  const char *module;
  FunctionFlags flags;
  FunctionId functions[N_SIDES]; /* a matching function in each side's last profile, or ID_NONE */
} Pair;

/* Finds the functions of `profile` among `pairs`, an array of Pair, and appends the others. `indices` then
 * maps each FunctionId to its pair.
 *
 * Functions are matched by name and by the file name of their module, so a script's may move to another line
 * or folder. The rest are matched by name alone, and then the remaining processes with each other, but only
 * if the match is unique: a program or a library may have been renamed between the runs. */
void pairing_add (GArray *pairs, const Profile *profile, Side side, IdMap *indices);
