/* The perf engine's state. The drain thread copies records from the rings into an inbox (engine.c); the
 * worker takes the inbox, puts its records in order and decodes them (dispatch.c). */
#pragma once

#include "lib/capture/perf/doorbell.h"
#include "lib/capture/perf/duplicate-filter.h"
#include "lib/capture/perf/sample-alarm.h"
#include "lib/capture/perf/script-frames.h"
#include "lib/capture/perf/softirq-frames.h"
#include "lib/capture/perf/timer-periods.h"
#include "lib/capture/perf/unsampled.h"
#include "lib/capture/perf/untracked.h"
#include "lib/capture/tracers/tracers.h"
#include "lib/formats/perf/decoder.h"

typedef struct
{
  Source source;
  PerfPlan *plan;
  PerfInbox *inbox;

  /* Used by the drain thread */
  PerfCounters *counters;
  PerfDoorbell *doorbell; /* or NULL */
  bool is_silent;         /* the doorbell, at the last drain */
  SampleAlarm alarm;
  bool is_sampling;

  /* Used by the worker thread */
  PerfQueue *records;
  PerfEventTable *events;
  PerfDecoder *decoder;
  KernelReader *kernel_reader; /* NULL without eBPF programs */
  TimerPeriods *periods;       /* the same */
  Untracked *untracked;        /* NULL unless those follow a list of processes */
  ScriptFrames *scripts;
  DuplicateFilter *duplicates;
  Tracers *tracers;
  KernelRanges softirq_frames;
  PerfUnsampled *unsampled;      /* NULL unless the source fills in time */
  PerfThreadTimes *thread_times; /* or NULL */
  const EventSink *sink;         /* during a dispatch */
  const PerfRecord *record;      /* that is being decoded, or NULL */
  bool has_begun;
  bool awaits_exec;
  int64_t clock_offset_ns;
  int64_t emitted_ns;
  uint64_t n_lost;
} PerfSource;

/* As in SourceClass. */
void perf_dispatch (Source *source, bool flush, const EventSink *sink);

/* A ScriptReader, whose data is the source. */
bool perf_read_script_frames (int32_t pid, int32_t tid, EventStack *stack, gpointer data);

/* Sinks, whose data is the source: for the kernel's records, the tracers, notes and unsampled time. */
void perf_forward_event (const Event *event, gpointer data);
void perf_forward_traced_event (const Event *event, gpointer data);
void perf_forward_note (const Event *event, gpointer data);
void perf_forward_unsampled_event (const Event *event, gpointer data);
