/* For each process of the target, how much of the CPU time that the kernel counted is covered by samples.
 * Like the kernel, it hands the time of a process that has gone to its parent. Use it from one thread. */
#pragma once

#include <glib.h>

#include "lib/os/task-stat.h"

typedef struct
{
  int32_t pid;
  char name[TASK_NAME_BYTES]; /* empty until it gets one of its own */
  uint64_t exit_number;       /* of its main thread among all exits; 0 until then */
  bool is_refused;            /* the kernel has removed its events, or it descends from such a process */
} Program;

typedef struct Account Account;

struct Account
{
  Program program;
  Account *parent;             /* the nearest ancestor with an account, or NULL */
  GHashTable *sample_counts;   /* for each thread and CPU */
  GArray *reaped;              /* of Program: descendants that have gone since the last share-out */
  int64_t covered_ns;          /* of its CPU clock: sampled, filled in or not to be recorded */
  int64_t children_covered_ns; /* the same for the time of its reaped children */
  int64_t handed_ns;           /* the part of that which came since the last poll was applied */
  int64_t ended_threads_ns;
  int64_t since_ns; /* its start, or the time of the last poll that was applied */
  int64_t exit_ns;  /* when its main thread's events ended, or INT64_MAX */
  bool has_forked;
  bool is_gone;

  /* The poll that waits for its events */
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

/* After a poll, takes from each parent the time of children that it did not reap: orphans, and all if it
 * ignores SIGCHLD. That time would hide what its other children missed, and a subreaper would count it
 * again. */
void accounts_settle_unreaped (GHashTable *accounts, int64_t tick_ns);

/* Reads the kernel's counts into the account. */
void account_poll (Account *account, bool reads_proc);
