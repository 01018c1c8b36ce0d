/* The scheduling states of the threads in a timeline's rows, in the bins of an Activity. A thread counts as
 * running whenever it is not waiting, between its first and last timestamp. Any thread may create a
 * ThreadStates; it never changes. */
#pragma once

#include "lib/analysis/timeline/activity.h"

typedef enum
{
  STATE_RUNNING,
  STATE_RUNNABLE, /* preempted, or woken and still without a CPU */
  STATE_BLOCKED,
  STATE_SLEEPING, /* or stopped */
  N_THREAD_STATES,
  STATE_OTHER = N_THREAD_STATES, /* a wait whose state a later version added; it has no colour */
} ThreadState;

typedef struct
{
  float shares[STATE_OTHER + 1]; /* of the time of the row's threads; together at most 1 */
  bool has_match;                /* the stack of a wait in the bin matches the search */
} StateBin;

typedef struct ThreadStates ThreadStates;

/* NULL if the recording has no waits. All arguments but `search`, which may be NULL, must outlive the
 * result. */
ThreadStates *thread_states_new (const Recording *recording,
                                 const Tracks *tracks,
                                 const Activity *activity,
                                 const Search *search);
void thread_states_free (ThreadStates *self);

/* One for each bin; NULL for a row that has no threads or lies outside the window. */
const StateBin *thread_states_get_bins (const ThreadStates *self, uint32_t row);

/* The shares in a bin, and for a single thread its longest wait there: how long, who ran next and who
 * woke it. NULL where nothing is known. The caller frees it. */
char *thread_states_describe (const ThreadStates *self, uint32_t row, uint32_t bin);

const char *thread_state_get_title (ThreadState state);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (ThreadStates, thread_states_free)
