/* Sorts samples, marks and counter values into time bins of equal length, for the visible rows of a timeline
 * only, so memory use depends on the screen and not on the number of threads. Any thread may create an
 * Activity; it never changes. */
#pragma once

#include "lib/analysis/search.h"
#include "lib/analysis/timeline/tracks.h"

typedef struct
{
  int64_t from_ns; /* from the start of the recording */
  int64_t to_ns;
  uint32_t max_bins;
  uint32_t first_row;
  uint32_t n_rows;
} ActivityWindow;

typedef struct
{
  /* For each bin: the weight of the samples, the number of marks that touch it, or the counter's
   * greatest value (NAN before its first). */
  double *values;
  double *matches; /* the weight with a match in its stack; NULL without a search */
  uint32_t *marks; /* the index of a mark in each bin that has one; NULL in other tracks */
  double floor;    /* the values at the bottom and at the top of the track */
  double ceiling;
} Lane;

typedef struct
{
  int64_t from_ns; /* bins start at multiples of their length, so they stay put as the window moves */
  int64_t bin_ns;
  uint32_t n_bins;
  uint32_t first_row;
  uint32_t n_rows;
  Lane *lanes;
  uint64_t *lost; /* the samples lost in each bin */
  uint64_t n_lost;
} Activity;

/* `tracks` must be of the same recording. `search` may be NULL. No samples are binned if tracks_show_states()
 * is true. */
Activity *activity_new (const Recording *recording,
                        const Tracks *tracks,
                        const ActivityWindow *window,
                        const Search *search);
void activity_free (Activity *self);

/* NULL for a row outside the window. */
const Lane *activity_get_lane (const Activity *self, uint32_t row);

/* ID_NONE for a time outside the window. */
uint32_t activity_find_bin (const Activity *self, int64_t time_ns);

/* The least of 1, 2, 5, 10, 20, 50... that is at least `least_ns`. */
int64_t round_step_ns (int64_t least_ns);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Activity, activity_free)
