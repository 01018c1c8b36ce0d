/* Converts the weights of several profiles to one scale, so that they can be compared: amounts per run,
 * amounts per second, or shares of the total. Any thread may call these. */
#pragma once

#include "lib/analysis/profile.h"

typedef enum
{
  BASIS_AUTO, /* the first of the following that every profile allows */
  BASIS_RUN,
  BASIS_SECOND,
  BASIS_SHARE,
  N_BASES,
} Basis;

#define UNIT_PERCENT "percent"

typedef struct
{
  Basis basis;        /* never BASIS_AUTO */
  const char *reason; /* why BASIS_AUTO chose this basis, as a clause; NULL if the user chose */
  const char *unit;   /* of the amounts; valid as long as the profiles are */
} Scale;

/* "run", "second" or "share"; "auto". */
const char *basis_get_name (Basis basis);

/* Chooses the scale, and stores in `factors` the multiplier from each profile's weights to amounts. Fails if
 * the profiles measure different things, or do not allow the basis `asked`. */
bool scale_choose (
    Scale *self, Basis asked, Profile *const *profiles, size_t n_profiles, double *factors, GError **error);

/* "644 ms", "1.20 MiB/s", "33.33%". The caller frees it. */
char *scale_describe_amount (const Scale *self, double amount);

/* Whether the weights measure CPU time, in samples, cycles or nanoseconds. */
bool profile_is_cpu_time (const Profile *profile);

/* How long the selected part of the recording lasted, without its pauses; 0 if the file does not say. */
double profile_get_seconds (const Profile *profile);
