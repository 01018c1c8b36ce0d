/* Parses /proc/PID/stat. Any thread may call it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum
{
  TASK_NAME_BYTES = 16,
};

/* Times are in clock ticks. */
typedef struct
{
  char name[TASK_NAME_BYTES];
  char state;
  bool is_exiting;        /* or a zombie */
  int64_t cpu_ticks;      /* user and system, with those of the children that it has reaped */
  int64_t children_ticks; /* the children's part of that */
  int64_t n_threads;
  int64_t start_ticks; /* since the boot */
  int64_t n_resident_pages;
  int32_t cpu; /* where it last ran; -1 if the text ends before that */
} TaskStat;

/* False, leaving `stat` unchanged, if `text` is NULL or malformed. */
bool task_stat_parse (const char *text, TaskStat *stat);
