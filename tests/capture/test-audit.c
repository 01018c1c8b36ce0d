#include <sys/mman.h>
#include <sys/mount.h>
#include <unistd.h>

#include "lib/capture/feed.h"
#include "tests/support/perf-probe.h"

typedef struct
{
  Feed *feed;
  uint64_t n_unaccounted;
} Rig;

static void
count_loss (const Event *event, gpointer data)
{
  ck_assert_int_eq (event->lost.reason, LOSS_UNACCOUNTED);
  ((Rig *) data)->n_unaccounted += event->lost.n_samples;
}

/* Process 7 has used a quarter of the machine's time, and its children another. */
static void
set_cpu_seconds (long seconds)
{
  const long quarter = seconds * sysconf (_SC_CLK_TCK) / 4;

  g_mkdir_with_parents ("7", 0700);
  write_file ("stat", textf ("cpu  %ld 0 %ld %ld 0 0 0 0\n", 3 * quarter, quarter, 99 * quarter));
  write_file ("7/stat",
              textf ("7 (a) R 1 1 1 0 -1 0 7 7 7 7 %ld 0 %ld 0 20 0 1 0 55 99999 256 0\n", quarter, quarter));
}

static void
observe (const Event *event, gpointer data)
{
  const Rig *rig = data;

  rig->feed->class->observe (rig->feed, event);
}

static Rig
start_with_proc (const Source *engine, SourceOptions options, const char *proc_dir)
{
  Rig rig = { 0 };

  options.rate_hz = 1000;
  set_cpu_seconds (100);
  ck_assert (feed_audit.open (NULL, &rig.feed, NULL));
  rig.feed->class->aim (rig.feed, &(FeedAim){ &options, engine, proc_dir });
  rig.feed->class->set_sampling (rig.feed, true);
  event_emit_kind (&(EventSink){ observe, &rig }, &kind_cpu);
  return rig;
}

static Rig
start (const Source *engine, SourceOptions options)
{
  return start_with_proc (engine, options, ".");
}

static void
add_samples (Rig *rig, uint64_t n_samples)
{
  Event sample = event_init (EVENT_SAMPLE);

  sample.sample.kind = &kind_cpu;
  for (uint64_t i = 0; i < n_samples; i++)
    observe (&sample, rig);
}

/* The count of samples that it finds missing, after `seconds` of CPU time. */
static uint64_t
finish (Rig *rig, long seconds, uint64_t n_samples)
{
  add_samples (rig, n_samples);
  set_cpu_seconds (100 + seconds);
  rig->feed->class->set_sampling (rig->feed, false);
  set_cpu_seconds (900);
  rig->feed->class->dispatch (rig->feed, INT64_MAX, &(EventSink){ count_loss, rig });
  rig->feed->class->finish (rig->feed, &(EventSink){ count_loss, rig });
  rig->feed->class->free (rig->feed);
  return rig->n_unaccounted;
}

static const Source engine;
static const SourceOptions whole_system;

START_TEST (a_silent_loss_is_found_and_noise_is_not)
{
  Rig lossy = start (&engine, whole_system);

  ck_assert_uint_eq (finish (&lossy, 10, 7200), 2800);

  Rig noisy = start (&engine, whole_system);

  ck_assert_uint_eq (finish (&noisy, 10, 9600), 0);
}
END_TEST

START_TEST (a_reported_loss_is_not_counted_again)
{
  Rig rig = start (&engine, whole_system);

  event_emit_loss (&(EventSink){ observe, &rig }, LOSS_LOST, 0, TIME_UNKNOWN, 1, 3000);
  ck_assert_uint_eq (finish (&rig, 10, 5000), 2000);
}
END_TEST

START_TEST (a_loss_of_another_kind_explains_nothing)
{
  Rig rig = start (&engine, whole_system);
  Event loss = event_init (EVENT_LOST);

  loss.lost.n_samples = 3000;
  loss.lost.spares_cpu_clock = true;
  observe (&loss, &rig);
  ck_assert_uint_eq (finish (&rig, 10, 5000), 5000);
}
END_TEST

/* Context switches and file calls share a buffer with the samples, and are lost with them. */
START_TEST (a_flood_of_lost_records_hides_no_later_shortfall)
{
  Rig rig = start (&engine, whole_system);

  add_samples (&rig, 3000);
  event_emit_loss (&(EventSink){ observe, &rig }, LOSS_LOST, 0, TIME_UNKNOWN, 1000000, 1000000);
  set_cpu_seconds (104);
  rig.feed->class->dispatch (rig.feed, INT64_MAX, &(EventSink){ count_loss, &rig });
  ck_assert_uint_eq (finish (&rig, 10, 3500), 2500);
}
END_TEST

/* The lost records that the kernel has reported, with or without the mark. */
static uint64_t
count_lost (const Probe *probe, bool spares_cpu_clock)
{
  uint64_t n_lost = 0;

  for (const Event *event = (Event *) probe->events->data;
       event < (Event *) probe->events->data + probe->events->len; event++)
    if (event->type == EVENT_LOST && event->lost.reason == LOSS_LOST &&
        event->lost.spares_cpu_clock == spares_cpu_clock)
      n_lost += event->lost.n_samples;
  return n_lost;
}

static void
cause_faults (int n_faults)
{
  volatile char *page = mmap (NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  for (int i = 0; i < n_faults; i++)
    {
      *page = 1;
      madvise ((void *) page, 1, MADV_DONTNEED);
    }
  munmap ((void *) page, 1);
}

START_TEST (the_perf_engine_marks_lost_page_faults)
{
  SourceOptions options = own_process ();

  /* An ordinary user's rings may be so small that the samples overflow theirs too. */
  require_root ();
  options.events = (const char *const[]){ "cpu", "page-faults", NULL };

  g_auto (Probe) probe = probe_start (&options);

  /* The kernel reports a loss with the next record that fits. */
  for (int n_faults = 2000; probe.n_lost == 0; n_faults *= 2)
    {
      cause_faults (n_faults);
      probe_pump (&probe, false);
    }
  ck_assert_uint_gt (count_lost (&probe, true), 0);
  ck_assert_uint_eq (count_lost (&probe, false), 0);
}
END_TEST

START_TEST (proc_of_another_pid_namespace_is_not_compared)
{
  const int32_t pid = 7;

  require_private_mounts ();
  ck_assert_int_eq (mount (".", "/proc", NULL, MS_BIND, NULL), 0);

  Rig process = start_with_proc (&engine, (SourceOptions){ .pids = &pid, .n_pids = 1 }, NULL);
  const uint64_t n_of_process = finish (&process, 20, 1000);
  Rig machine = start_with_proc (&engine, whole_system, NULL);
  const uint64_t n_of_machine = finish (&machine, 20, 1000);

  ck_assert_int_eq (umount2 ("/proc", MNT_DETACH), 0);
  ck_assert_uint_eq (n_of_process, 0);
  ck_assert_uint_eq (n_of_machine, 19000);
}
END_TEST

START_TEST (the_rate_that_the_engine_states_counts)
{
  Rig rig = start (&engine, whole_system);

  event_emit_fact (&(EventSink){ observe, &rig }, FACT_RATE_HZ, "250");
  ck_assert_uint_eq (finish (&rig, 10, 2500), 0);
}
END_TEST

START_TEST (a_pause_is_no_loss)
{
  Rig rig = start (&engine, whole_system);

  set_cpu_seconds (104);
  rig.feed->class->set_sampling (rig.feed, false);
  set_cpu_seconds (112);
  rig.feed->class->set_sampling (rig.feed, true);
  ck_assert_uint_eq (finish (&rig, 16, 6000), 2000);
}
END_TEST

START_TEST (the_count_is_of_what_the_engine_samples)
{
  const int32_t pid = 7;
  Rig attached = start (&engine, (SourceOptions){ .pids = &pid, .n_pids = 1 });

  ck_assert_uint_eq (finish (&attached, 20, 1000), 4000);

  Rig launched = start (&engine, (SourceOptions){ .pids = &pid, .n_pids = 1, .is_launched = true });

  ck_assert_uint_eq (finish (&launched, 20, 1000), 9000);

  Rig unfiltered = start (&(Source){ .ignores_pids = true }, (SourceOptions){ .pids = &pid, .n_pids = 1 });

  ck_assert_uint_eq (finish (&unfiltered, 20, 1000), 19000);
}
END_TEST
