/* Wakes the drain thread at each sample of a clock, for as long as that is wanted. A ring's own wake-ups are
 * fixed when it is opened, so this has the kernel send the thread a signal. Use it from that thread. */
#pragma once

#include "lib/capture/perf-events/counters.h"

/* It starts zeroed, and off. */
typedef struct
{
  bool is_on;
  int fd; /* a signalfd, while it is on */
} SampleAlarm;

void sample_alarm_set (SampleAlarm *self, const PerfCounters *counters, bool on);
void sample_alarm_clear (SampleAlarm *self);

/* Call it before the rings are read. On another thread, it does nothing. */
void sample_alarm_acknowledge (const SampleAlarm *self);
void sample_alarm_get_poll_fds (const SampleAlarm *self, GArray *fds);

/* Any thread may call it. From Linux 6.12, the caller then gets a busy CPU sooner after it is woken, though
 * no more of it. */
void thread_ask_for_short_turns (void);
