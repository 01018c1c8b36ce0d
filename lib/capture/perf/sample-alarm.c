#include "lib/capture/perf/sample-alarm.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum
{
  ALARM_SIGNAL = SIGURG, /* our threads block it, and elsewhere it is ignored */
  SHORTEST_TURN_NS = 100000,
};

/* The kernel's struct sched_attr, whose header clashes with the C library's. */
typedef struct
{
  uint32_t size, policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t runtime_ns, deadline_ns, period_ns;
} Scheduling;

void
thread_ask_for_short_turns (void)
{
  Scheduling scheduling = { 0 };

  if (syscall (SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0 ||
      scheduling.policy != SCHED_OTHER)
    return;
  scheduling.runtime_ns = SHORTEST_TURN_NS;
  syscall (SYS_sched_setattr, 0, &scheduling, 0);
}

void
sample_alarm_clear (SampleAlarm *self)
{
  if (self->is_on)
    close (self->fd);
  self->is_on = false;
}

static void
open_signal (SampleAlarm *self)
{
  sigset_t signals;

  sigemptyset (&signals);
  sigaddset (&signals, ALARM_SIGNAL);
  self->fd = signalfd (-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
  self->is_on = self->fd >= 0;
  thread_ask_for_short_turns ();
}

void
sample_alarm_set (SampleAlarm *self, const PerfCounters *counters, bool on)
{
  if (on == self->is_on)
    return;
  if (on)
    open_signal (self);
  else
    sample_alarm_clear (self);
  for (guint i = 0; i < perf_counters_get_n_cpus (counters); i++)
    perf_cpu_signal_samples (perf_counters_get_cpu (counters, i), self->is_on ? ALARM_SIGNAL : 0);
}

void
sample_alarm_acknowledge (const SampleAlarm *self)
{
  struct signalfd_siginfo signals[2]; /* the thread's, and one that somebody sent to the process */

  if (self->is_on && read (self->fd, signals, sizeof signals) < 0)
    g_warn_if_fail (errno == EAGAIN);
}

void
sample_alarm_get_poll_fds (const SampleAlarm *self, GArray *fds)
{
  if (self->is_on)
    g_array_append_vals (fds, &(struct pollfd){ .fd = self->fd, .events = POLLIN }, 1);
}
