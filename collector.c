#include "collector.h"

#include <glib-unix.h>
#include <string.h>

#include "lib/analysis/merge.h"
#include "lib/formats/perf/directory.h"
#include "lib/ingest/facts.h"
#include "lib/ingest/intake.h"
#include "lib/ingest/run-target.h"
#include "lib/ingest/source-threads.h"
#include "lib/os/thread.h"
#include "lib/util/memory.h"

#define NAME_WAIT_NS (NS_PER_SECOND / 10)

/* One live recording, from start to stop. Once the source threads runs, the worker owns all but the atomics.
 */
typedef struct
{
  SourceThreads *threads;
  RunTarget *target;
  Intake *intake;
  Segmenter *segmenter; /* or NULL */
  Recording *recording; /* the one being filled, which lags behind a reset */
  int64_t sampled_ns;   /* the latest time at which it was seen to record, or 0 */
  bool has_own_clock;
  bool has_samples;
  bool has_ended;
  atomic_bool is_released;
  _Atomic int64_t paused_ns; /* when the pause began, or 0 */
  GAsyncQueue *pauses;       /* of Mark: those that are over, on their way to the worker */
} Run;

struct Collector
{
  CollectorFunc callback;
  CollectorReadyFunc ready;
  gpointer data;
  GMainContext *context;
  GSource *news_source;
  Waker news_waker;
  atomic_uint news; /* a bit for each CollectorNews */

  RecordOptions options;
  MachineOptions machine;
  Cutting cutting;
  Run run;
  atomic_bool is_running;
  Intake *intake; /* of the last recording, kept for downloading names */
  _Atomic (const Format *) format;
  atomic_int exit_status;
  RunTarget *spared; /* of a recording that failed while its command ran; or NULL */

  pthread_mutex_t recording_lock;
  Recording *recording;
  pthread_mutex_t tree_lock;
  CallTree *tree;
};

Collector *
collector_new (CollectorFunc callback, gpointer data)
{
  Collector *self = g_new (Collector, 1);

  *self = (Collector){
    .callback = callback,
    .data = data,
    .context = callback != NULL ? g_main_context_ref_thread_default () : NULL,
    .recording_lock = PTHREAD_MUTEX_INITIALIZER,
    .recording = recording_new (),
    .tree_lock = PTHREAD_MUTEX_INITIALIZER,
  };
  record_options_init (&self->options);
  return self;
}

void
collector_free (Collector *self)
{
  if (self == NULL)
    return;
  collector_stop (self, NULL);
  collector_end_command (self);
  if (self->news_source != NULL)
    g_source_destroy (self->news_source);
  g_clear_pointer (&self->news_source, g_source_unref);
  g_clear_pointer (&self->context, g_main_context_unref);
  waker_clear (&self->news_waker);
  intake_free (self->intake);
  call_tree_unref (self->tree);
  recording_unref (self->recording);
  record_options_clear (&self->options);
  machine_options_clear (&self->machine);
  g_free (self);
  memory_give_back ();
}

void
collector_set_record_options (Collector *self, const RecordOptions *options)
{
  record_options_copy (&self->options, options);
}

void
collector_set_machine_options (Collector *self, const MachineOptions *options)
{
  machine_options_copy (&self->machine, options);
}

void
collector_set_cutting (Collector *self, const Cutting *cutting)
{
  self->cutting = *cutting;
}

void
collector_set_ready_func (Collector *self, CollectorReadyFunc func)
{
  self->ready = func;
}

Recording *
collector_get_recording (Collector *self)
{
  HOLD_LOCK (&self->recording_lock);
  return recording_ref (self->recording);
}

static void
show_recording (Collector *self, Recording *recording, const Format *format)
{
  g_autoptr (Recording) old = NULL;

  HOLD_LOCK (&self->recording_lock);
  old = self->recording;
  self->recording = recording_ref (recording);
  self->format = format;
}

static void
keep_intake (Collector *self, Intake *intake)
{
  intake_free (self->intake);
  self->intake = intake;
}

static gboolean
deliver_news (G_GNUC_UNUSED int fd, G_GNUC_UNUSED GIOCondition condition, gpointer data)
{
  Collector *self = data;
  unsigned int news;

  waker_wait (&self->news_waker, 0);
  news = atomic_exchange (&self->news, 0);
  if (news & 1U << COLLECTOR_FIRST_SAMPLE)
    self->callback (COLLECTOR_FIRST_SAMPLE, self->data);
  if (news & 1U << COLLECTOR_ENDED)
    self->callback (COLLECTOR_ENDED, self->data);
  return G_SOURCE_CONTINUE;
}

static bool
listen_for_news (Collector *self, GError **error)
{
  if (self->callback == NULL || self->news_source != NULL)
    return true;
  if (!waker_init (&self->news_waker, error))
    return false;
  self->news_source = g_unix_fd_source_new (self->news_waker.read_fd, G_IO_IN);
  g_source_set_callback (self->news_source, G_SOURCE_FUNC (deliver_news), self, NULL);
  g_source_attach (self->news_source, self->context);
  return true;
}

static void
post_news (Collector *self, CollectorNews news)
{
  self->news |= 1U << news;
  if (self->callback != NULL)
    waker_wake (&self->news_waker);
}

static void
cover_now (Run *run)
{
  const int64_t end_ns = run->segmenter != NULL ? segmenter_get_end (run->segmenter) : INT64_MAX;

  if (run->has_own_clock || run->paused_ns != 0 || run->has_ended)
    return;
  run->sampled_ns = clock_now_ns ();
  recording_cover_time (run->recording, MIN (run->sampled_ns, end_ns));
}

static void
end_pause (Run *run, int64_t end_ns)
{
  const Mark pause = { PACKAGE_TARNAME,        MARK_PAUSE, NULL, PID_UNKNOWN, PID_UNKNOWN, run->paused_ns,
                       end_ns - run->paused_ns };

  if (run->paused_ns != 0)
    g_async_queue_push (run->pauses, g_memdup2 (&pause, sizeof pause));
  run->paused_ns = 0;
}

/* What lies before the recording, as after a reset, is left out. */
static void
mark_pauses (const Run *run)
{
  for (Mark *pause; (pause = g_async_queue_try_pop (run->pauses)) != NULL; g_free (pause))
    {
      const int64_t resumed_ns = pause->start_ns + pause->duration_ns;
      int64_t start_ns;
      int64_t end_ns;

      if (!recording_get_span (run->recording, &start_ns, &end_ns))
        continue;
      pause->start_ns = MAX (pause->start_ns, start_ns);
      pause->duration_ns = resumed_ns - pause->start_ns;
      if (pause->duration_ns > 0)
        recording_add_mark (run->recording, pause);
    }
}

/* Processes that come and go widen the span in a pause too. */
static void
mark_last_pauses (Run *run)
{
  int64_t start_ns;
  int64_t end_ns;

  recording_get_span (run->recording, &start_ns, &end_ns);
  end_pause (run, end_ns);
  mark_pauses (run);
}

/* A cut that was still to come has held the span back. */
static void
cover_the_end (const Run *run)
{
  int64_t start_ns;
  int64_t end_ns;

  if (recording_get_span (run->recording, &start_ns, &end_ns) && end_ns < run->sampled_ns)
    recording_cover_time (run->recording, run->sampled_ns);
}

static void
show_next_piece (Recording *next, gpointer data)
{
  Collector *self = data;

  recording_unref (self->run.recording);
  self->run.recording = recording_ref (next);
  show_recording (self, next, NULL);
}

static void
switch_recording (G_GNUC_UNUSED SourceThreads *threads, gpointer data)
{
  Collector *self = data;
  Run *run = &self->run;

  recording_unref (run->recording);
  run->recording = collector_get_recording (self);
  run->has_samples = false;
  intake_switch (run->intake, run->recording);
  cover_now (run);
}

static bool
was_reset (Collector *self)
{
  g_autoptr (Recording) shown = collector_get_recording (self);

  return shown != self->run.recording;
}

static void
tick (SourceThreads *threads, gpointer data)
{
  Collector *self = data;
  Run *run = &self->run;

  if (!run->is_released)
    return;
  if (was_reset (self))
    source_threads_flush (threads, switch_recording);
  if (run->segmenter != NULL && !run->has_ended)
    segmenter_tick (run->segmenter, source_threads_get_drain_time (threads),
                    run_target_get_deadline (run->target));

  /* Before the time is taken, so that the span reaches the end. */
  const bool is_ending =
      !run->has_ended && (source_threads_has_failed (threads) || source_threads_has_run_dry (threads) ||
                          run_target_is_over (run->target));

  cover_now (run);
  mark_pauses (run);
  if (!run->has_samples && recording_count_samples (run->recording, NULL) > 0)
    {
      run->has_samples = true;
      post_news (self, COLLECTOR_FIRST_SAMPLE);
    }
  if (is_ending)
    {
      run->has_ended = true;
      source_threads_set_sampling (threads, false, NULL);
      post_news (self, COLLECTOR_ENDED);
    }
}

static bool
start_threads (Collector *self, GError **error)
{
  Run *run = &self->run;
  IntakeSetup setup = { .machine = &self->machine,
                        .is_live = true,
                        .is_in_pieces = self->cutting.func != NULL,
                        .is_one_file = self->cutting.is_one_file };
  Source *source = run_target_open_source (run->target, run->recording, error);
  const GArray *pids = run_target_get_pids (run->target);
  g_autofree char *rate = NULL;
  EventSink sink;

  if (source == NULL)
    return false;
  facts_describe_run (run->recording, &self->options);
  facts_note_start (run->recording, clock_now_ns ());
  setup.lacks_maps = source->lacks_maps;
  setup.only_pids = source->ignores_pids && pids->len > 0 ? pids : NULL;
  run->has_own_clock = source->has_own_clock;
  run->intake = intake_new (run->recording, &setup);
  if (setup.is_in_pieces)
    run->segmenter = segmenter_new (&self->cutting, run->intake, run->recording, run->has_own_clock,
                                    show_next_piece, self);
  sink = run->segmenter != NULL ? segmenter_get_sink (run->segmenter) : intake_get_sink (run->intake);
  run->threads = source_threads_new (source, &sink, tick, self);
  cover_now (run);
  if (!source_threads_start (run->threads, error))
    return false;

  /* Last, since an engine that could not keep to the rate has said so by now. */
  rate = g_strdup_printf ("%u", self->options.rate_hz);
  recording_add_fact (run->recording, FACT_RATE_HZ, rate);
  if (self->ready != NULL)
    self->ready (run->recording, self->data);
  return true;
}

static void
run_clear (Run *run)
{
  if (run->threads != NULL)
    source_threads_finish (run->threads, NULL);
  run_target_free (run->target);
  segmenter_free (run->segmenter);
  intake_free (run->intake);
  recording_unref (run->recording);
  g_async_queue_unref (run->pauses);
  *run = (Run){ 0 };
}

bool
collector_start (Collector *self, GError **error)
{
  Run *run = &self->run;

  g_return_val_if_fail (!self->is_running, false);

  if (!record_options_check (&self->options, error) || !listen_for_news (self, error))
    return false;
  collector_end_command (self);
  *run = (Run){ .target = run_target_new (&self->options, self->machine.proc_dir),
                .recording = recording_new (),
                .pauses = g_async_queue_new_full (g_free) };
  if (!start_threads (self, error) || !run_target_release (run->target, error))
    {
      run_clear (run);
      return false;
    }

  show_recording (self, run->recording, NULL);
  self->exit_status = 0;
  self->is_running = true;
  run->is_released = true;
  keep_intake (self, NULL);
  return true;
}

static bool
stop (Collector *self, bool spares_command, GError **error)
{
  Run *run = &self->run;
  bool has_worked;

  if (!self->is_running)
    return true;
  has_worked = source_threads_finish (g_steal_pointer (&run->threads), error);
  self->news = 0;
  if (was_reset (self))
    switch_recording (NULL, self);

  if (run->segmenter != NULL)
    cover_the_end (run);
  mark_last_pauses (run);
  if ((spares_command || !has_worked) && run_target_command_goes_on (run->target))
    self->spared = g_steal_pointer (&run->target);
  else
    self->exit_status = run_target_end (run->target, run->recording);
  g_clear_pointer (&run->segmenter, segmenter_free);
  intake_finish (run->intake, NULL);
  keep_intake (self, g_steal_pointer (&run->intake));
  run_clear (run);
  self->is_running = false;
  return has_worked;
}

bool
collector_stop (Collector *self, GError **error)
{
  return stop (self, false, error);
}

bool
collector_stop_sparing_command (Collector *self, GError **error)
{
  return stop (self, true, error);
}

bool
collector_has_spared_command (Collector *self)
{
  return self->spared != NULL && run_target_command_goes_on (self->spared);
}

void
collector_end_command (Collector *self)
{
  g_autoptr (Recording) recording = collector_get_recording (self);

  if (self->spared != NULL)
    self->exit_status = run_target_end (self->spared, recording);
  g_clear_pointer (&self->spared, run_target_free);
}

bool
collector_command_shares_signal (Collector *self)
{
  RunTarget *target = self->is_running ? self->run.target : self->spared;

  return target != NULL && run_target_shares_signal (target);
}

bool
collector_set_tracing (Collector *self, bool on, GError **error)
{
  if (!self->is_running)
    return fail (error, STASHPROF_ERROR_FAILED, "nothing is being recorded");
  if (on)
    end_pause (&self->run, clock_now_ns ());
  else if (self->run.paused_ns == 0)
    {
      g_autoptr (Recording) recording = collector_get_recording (self);

      self->run.paused_ns = clock_now_ns ();
      recording_add_fact (recording, FACT_EXTENT, EXTENT_OPEN_ENDED);
    }
  return source_threads_set_sampling (self->run.threads, on, error);
}

void
collector_cut (Collector *self)
{
  if (self->is_running && self->run.segmenter != NULL)
    segmenter_ask (self->run.segmenter);
}

void
collector_reset (Collector *self)
{
  g_autoptr (Recording) old = collector_get_recording (self);
  g_autoptr (Recording) fresh = recording_new ();

  g_return_if_fail (!self->is_running || self->cutting.func == NULL);

  if (self->is_running)
    {
      facts_note_start (fresh, clock_now_ns ());
      recording_add_fact (fresh, FACT_EXTENT, EXTENT_OPEN_ENDED);
      recording_copy_remarks (fresh, old);
    }
  show_recording (self, fresh, NULL);
  if (self->is_running)
    source_threads_wake (self->run.threads);
  else
    keep_intake (self, NULL);
}

typedef struct
{
  Collector *collector;
  const Format *format;
  IntakeSetup setup;
} Reading;

/* Shows an empty recording, and gives the way into it. */
static EventSink
start_reading (gpointer data)
{
  const Reading *reading = data;
  Collector *self = reading->collector;
  g_autoptr (Recording) recording = recording_new ();

  keep_intake (self, intake_new (recording, &reading->setup));
  show_recording (self, recording, reading->format);
  return intake_get_sink (self->intake);
}

/* `directory` is the one that `input` is the head of, or NULL. */
static bool
read_input (Collector *self, Input *input, const PerfDirectory *directory, Progress *progress, GError **error)
{
  MachineOptions machine = self->machine;
  const Format *format;
  g_autoptr (Recording) recording = NULL;
  g_autoptr (GError) failure = NULL;
  Reading reading = { self, .setup = { .machine = &machine, .budget = input_get_budget (input) } };
  EventSink sink;
  bool has_worked;

  g_return_val_if_fail (!self->is_running, false);

  format = formats_detect (input, error);
  if (format == NULL)
    return false;
  if (directory != NULL && machine.kallsyms == NULL)
    machine.kallsyms = directory->kallsyms;
  reading.format = format;
  reading.setup.is_stored = input_is_stored (input);
  reading.setup.lacks_maps = format->lacks_maps;
  reading.setup.brings_names = format->brings_names;
  sink = start_reading (&reading);
  recording = collector_get_recording (self);

  has_worked = format->read (&(ReadJob){ input, sink, recording, start_reading, &reading,
                                         directory != NULL ? (Input **) directory->parts->pdata : NULL },
                             &failure);
  sink = intake_get_sink (self->intake);
  if (input_was_cut (input))
    event_emit_note (&sink, "The file's compression ends early, so its end is missing.");
  intake_finish (self->intake, progress);

  /* A profile of it would take the memory that was refused. */
  if (!read_budget_check (reading.setup.budget, NULL))
    collector_reset (self);

  /* A failure of the stream comes first: whatever the reader made of it is only a consequence. */
  if (!input_check (input, error) || !progress_check (progress, error))
    return false;
  if (!has_worked)
    g_propagate_error (error, g_steal_pointer (&failure));
  return has_worked;
}

bool
collector_read (Collector *self, Input *input, Progress *progress, GError **error)
{
  return read_input (self, input, NULL, progress, error);
}

bool
collector_open (Collector *self, const char *path, Progress *progress, GError **error)
{
  const bool is_directory = perf_directory_detect (path);
  g_autoptr (PerfDirectory) directory = is_directory ? perf_directory_open (path, progress, error) : NULL;
  g_autoptr (Input) input = is_directory ? NULL : input_open (path, progress, error);

  if (directory == NULL && input == NULL)
    return false;
  if (read_input (self, directory != NULL ? directory->head : input, directory, progress, error))
    return true;
  g_prefix_error (error, "cannot read %s: ", g_str_equal (path, "-") ? "standard input" : path);
  return false;
}

static void
merge_part_clear (gpointer data)
{
  recording_unref (((MergePart *) data)->recording);
}

static void
show_merge (Collector *self, const GArray *parts, Progress *progress)
{
  g_autoptr (Recording) merged = merge_recordings ((const MergePart *) parts->data, parts->len);

  keep_intake (self, intake_new (merged, &(IntakeSetup){ .machine = &self->machine, .brings_names = true }));
  show_recording (self, merged, &format_stashprof);
  intake_finish (self->intake, progress);
}

bool
collector_open_many (
    Collector *self, const char *const *paths, const char *const *hosts, Progress *progress, GError **error)
{
  g_autoptr (GArray) parts = g_array_new (FALSE, FALSE, sizeof (MergePart));

  g_array_set_clear_func (parts, merge_part_clear);
  for (size_t i = 0; paths[i] != NULL; i++)
    {
      const char *slash = strrchr (paths[i], '/');
      MergePart part = { NULL, hosts != NULL ? hosts[i] : NULL, slash != NULL ? slash + 1 : paths[i] };

      if (!collector_open (self, paths[i], progress, error))
        return false;
      part.recording = collector_get_recording (self);
      g_array_append_val (parts, part);
    }
  if (parts->len > 1 || (hosts != NULL && hosts[0] != NULL))
    show_merge (self, parts, progress);
  return true;
}

bool
collector_download_names (Collector *self, Progress *progress)
{
  return self->intake != NULL && intake_download_names (self->intake, progress);
}

bool
collector_is_running (const Collector *self)
{
  return self->is_running;
}

const Format *
collector_get_format (const Collector *self)
{
  return self->format;
}

int
collector_get_exit_status (const Collector *self)
{
  return self->exit_status;
}

uint64_t
collector_get_n_samples (Collector *self)
{
  g_autoptr (Recording) recording = collector_get_recording (self);

  return recording_count_samples (recording, NULL);
}

/* Frames of code are named in order, so the newest of them tells for all. */
static void
wait_for_names (const Catalog *catalog)
{
  const int64_t deadline_ns = clock_now_ns () + NAME_WAIT_NS;
  FrameId frame = catalog_get_n_frames (catalog);

  while (frame > 0 && catalog_get_frame (catalog, frame - 1)->module == ID_NONE)
    frame--;
  while (frame > 0 && !catalog_is_named (catalog, frame - 1) && clock_now_ns () < deadline_ns)
    poll (NULL, 0, 5);
}

Profile *
collector_create_profile (Collector *self, const Selection *selection)
{
  g_autoptr (Recording) recording = collector_get_recording (self);

  wait_for_names (recording_get_catalog (recording));

  HOLD_LOCK (&self->tree_lock);
  return profile_new_with_tree (recording, selection, &self->tree);
}
