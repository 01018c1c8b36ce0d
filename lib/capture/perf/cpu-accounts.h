/* Tracks how much of each target process's CPU time is covered by samples. Like the kernel, it adds the time
 * of a reaped process to its parent. Use it from one thread. */
#pragma once

#include <glib.h>

#include "lib/os/task-stat.h"

typedef struct
{
  int32_t pid;
  char name[TASK_NAME_BYTES]; /* empty until an exec or a rename */
  uint64_t exit_number;       /* ordinal of its main thread's exit among all exits, or 0 */
  bool is_refused;            /* the kernel has removed its events, or it descends from such a process */
} Program;

typedef struct Account Account;

struct Account
{
  Program program;
  Account *parent;             /* the nearest ancestor with an account, or NULL */
  GHashTable *sample_counts;   /* for each thread and CPU */
  GArray *reaped;              /* of Program: ended descendants, until missing time is shared out */
  int64_t covered_ns;          /* of its CPU clock: sampled, filled in or not to be recorded */
  int64_t children_covered_ns; /* the same for the time of its reaped children */
  int64_t handed_ns;           /* the part of that added since the last applied poll */
  int64_t ended_threads_ns;
  int64_t since_ns; /* its start, or the time of the last poll that was applied */
  int64_t exit_ns;  /* when its main thread's events ended, or INT64_MAX */
  bool has_forked;
  bool is_gone;

  /* The last poll, applied once the events up to its time have arrived */
  bool was_polled;
  int64_t clock_ns; /* -1 if the process was gone */
  bool has_stat;
  TaskStat stat;
};

/* A table from pids to accounts, which it owns. */
GHashTable *accounts_new (void);

/* The pid has no account yet. `parent` may be NULL. */
Account *accounts_add (GHashTable *accounts, int32_t pid, Account *parent, int64_t since_ns);

/* Removes those that are marked as gone. */
void accounts_close_gone (GHashTable *accounts);

/* After a poll, subtracts from each parent the time of children that it did not reap: orphans, or all of them
 * if it ignores SIGCHLD. That time would hide its other children's unsampled time, and would be counted again
 * for a subreaper. */
void accounts_settle_unreaped (GHashTable *accounts, int64_t tick_ns);

/* Reads the kernel's counts into the account. */
void account_poll (Account *account, bool reads_proc);
