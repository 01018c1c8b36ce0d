/* A model of a machine whose CPUs are all busy and sampled at 1000 Hz. Each CPU plays its own stretch of a
 * real perf.data into a ring, as processes of its own. The rings then go through the ring reader, the queue,
 * the decoder and the intake, as in the perf engine. Prints the shares of a core that the drain thread, the
 * worker and the namer take once the first second is over. Usage: many-cpus PERF.DATA CPUS */
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "lib/capture/perf-events/ring.h"
#include "lib/formats/perf/decoder.h"
#include "lib/formats/perf/perf-data.h"
#include "lib/ingest/intake.h"
#include "lib/os/thread.h"

enum
{
  TICK_MS = 25,
  WARM_MS = 1000,
  MEASURED_MS = 2000,
  NS_PER_MS = 1000000,
  RING_BYTES = 512 << 10,
  PID_BITS = 22,
  MAX_CPUS = 511,
  WORD = sizeof (uint64_t),
  MOVING_FIELDS = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU,
  NEEDED_FIELDS = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
};

typedef struct
{
  int64_t time_ns;
  PerfRecord record;
} Played;

typedef struct
{
  struct perf_event_mmap_page *control;
  PerfRing *ring;
  guint next; /* in the script */
} Cpu;

typedef struct
{
  PerfAttr attr;
  GArray *script; /* of Played, in time order */
  Cpu cpus[MAX_CPUS];
  uint32_t n_cpus;
  PerfQueue *inbox;
  PerfQueue *records;
  PerfDecoder *decoder;
  int64_t drain_ns;
  int64_t worker_ns;
} Model;

static int
compare_times (gconstpointer a, gconstpointer b)
{
  const Played *first = a;
  const Played *second = b;

  return (first->time_ns > second->time_ns) - (first->time_ns < second->time_ns);
}

static bool
is_played (const PerfRecord *record)
{
  return record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_MMAP2 ||
         record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK ||
         record->type == PERF_RECORD_EXIT;
}

/* The file must have been recorded on this machine, with one event. */
static bool
read_script (Model *self, const Cursor file)
{
  Cursor header = file;
  Cursor attr = file;
  Cursor data = file;

  cursor_bytes (&header, PERF_PIPE_HEADER_BYTES + WORD);
  cursor_bytes (&attr, cursor_u64 (&header));
  cursor_u64 (&header);
  cursor_bytes (&data, cursor_u64 (&header));
  data = cursor_slice (&data, cursor_u64 (&header));
  self->attr = perf_attr_parse (attr);
  while (cursor_remaining (&data) > 0)
    {
      Played played;
      const uint64_t size = perf_record_read_header (&data, &played.record);

      played.record.body = cursor_slice (&data, size - PERF_HEADER_BYTES);
      played.time_ns = perf_record_get_stamp (&played.record, &self->attr).time_ns;
      if (is_played (&played.record) && cursor_remaining (&played.record.body) >= 3 * WORD)
        g_array_append_val (self->script, played);
    }
  g_array_sort (self->script, compare_times);
  return !data.failed && self->script->len > 2 * (WARM_MS + MEASURED_MS) &&
         (self->attr.sample_type & (MOVING_FIELDS | NEEDED_FIELDS)) == NEEDED_FIELDS;
}

static void
move_ids (uint8_t *bytes, size_t n_ids, uint32_t cpu)
{
  for (uint32_t id; n_ids-- > 0; bytes += sizeof id)
    {
      memcpy (&id, bytes, sizeof id);
      id += cpu << PID_BITS;
      memcpy (bytes, &id, sizeof id);
    }
}

/* Writes a record into the ring buffer, as the kernel would. */
static void
write_record (const Model *self, uint32_t cpu, const PerfRecord *record, int64_t time_ns)
{
  struct perf_event_mmap_page *control = self->cpus[cpu].control;
  uint8_t *ring = (uint8_t *) control + sysconf (_SC_PAGESIZE);
  const size_t size = PERF_HEADER_BYTES + cursor_remaining (&record->body);
  const size_t at = control->data_head % RING_BYTES;
  const size_t n_before_end = MIN (size, RING_BYTES - at);
  uint8_t bytes[PERF_MAX_RECORD_BYTES];
  uint8_t *stamp =
      record->type == PERF_RECORD_SAMPLE ? bytes + PERF_HEADER_BYTES + WORD : bytes + size - 2 * WORD;

  if (control->data_head + size - control->data_tail > RING_BYTES)
    g_error ("a ring of the model has overflowed");
  memcpy (bytes, record->body.at - PERF_HEADER_BYTES, size);
  if (record->type != PERF_RECORD_SAMPLE)
    move_ids (bytes + PERF_HEADER_BYTES,
              record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT ? 4 : 2, cpu);
  move_ids (stamp, 2, cpu);
  memcpy (stamp + WORD, &time_ns, sizeof time_ns);
  memcpy (ring + at, bytes, n_before_end);
  memcpy (ring, bytes + n_before_end, size - n_before_end);
  control->data_head += size;
}

/* Plays a CPU's records up to and including its next sample. */
static void
play_sample (Model *self, uint32_t cpu, int64_t time_ns)
{
  const PerfRecord *record;

  do
    {
      record = &g_array_index (self->script, Played, self->cpus[cpu].next++ % self->script->len).record;
      write_record (self, cpu, record, time_ns);
    }
  while (record->type != PERF_RECORD_SAMPLE);
}

/* Gives a CPU its ring, and the processes that exist where its stretch begins. */
static void
add_cpu (Model *self, uint32_t number)
{
  const guint first = (uint64_t) (self->script->len - 2 * (WARM_MS + MEASURED_MS)) * number / self->n_cpus;
  Cpu *cpu = &self->cpus[number];

  cpu->control = mmap (NULL, sysconf (_SC_PAGESIZE) + RING_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (cpu->control == MAP_FAILED)
    g_error ("no memory for a ring");
  cpu->ring = perf_ring_new_for_mapping (cpu->control, RING_BYTES);
  for (; cpu->next < first; cpu->next++)
    {
      const PerfRecord *record = &g_array_index (self->script, Played, cpu->next).record;

      if (record->type == PERF_RECORD_SAMPLE)
        continue;
      write_record (self, number, record, 1);
      perf_ring_read (cpu->ring, perf_decoder_decode, self->decoder);
    }
}

static void
copy_record (const PerfRecord *record, gpointer data)
{
  Model *self = data;
  PerfRecord copy = *record;
  PerfSample sample;

  if (record->type == PERF_RECORD_SAMPLE && perf_record_parse_sample (record, &self->attr, &sample) &&
      sample.asked_stack_size > 0)
    {
      copy.form = PERF_FORM_TRIMMED;
      copy.body.end = sample.stack.end;
    }
  perf_queue_push (self->inbox, &copy, perf_record_get_stamp (record, &self->attr).time_ns);
}

static void
run (Model *self, int64_t from_ms, int64_t to_ms)
{
  self->drain_ns = self->worker_ns = 0;
  for (int64_t tick_ms = from_ms; tick_ms < to_ms; tick_ms += TICK_MS)
    {
      for (uint32_t cpu = 0; cpu < self->n_cpus; cpu++)
        for (int64_t ms = tick_ms; ms < tick_ms + TICK_MS; ms++)
          play_sample (self, cpu, (ms + 1) * NS_PER_MS + cpu * NS_PER_MS / self->n_cpus);

      const int64_t start_ns = clock_thread_cpu_ns ();

      /* Two passes over the rings, as in the perf engine. */
      for (uint32_t i = 0; i < 2 * self->n_cpus; i++)
        perf_ring_read (self->cpus[i % self->n_cpus].ring, copy_record, self);

      const int64_t drained_ns = clock_thread_cpu_ns ();

      perf_queue_take (self->records, self->inbox);
      while (perf_queue_pop (self->records, INT64_MAX, perf_decoder_decode, self->decoder))
        continue;
      self->drain_ns += drained_ns - start_ns;
      self->worker_ns += clock_thread_cpu_ns () - drained_ns;
    }
}

static int64_t
get_other_threads_ns (void)
{
  return (int64_t) clock () * (NS_PER_SECOND / CLOCKS_PER_SEC) - clock_thread_cpu_ns ();
}

/* Symbolizing the first second is not part of the measurement. */
static void
wait_for_namer (void)
{
  for (int64_t before_ns = -NS_PER_SECOND; get_other_threads_ns () - before_ns > NS_PER_MS;)
    {
      before_ns = get_other_threads_ns ();
      g_usleep (G_USEC_PER_SEC / 5);
    }
}

static bool
measure (Model *self, Intake *intake, const Recording *recording)
{
  const double measured_ns = (double) MEASURED_MS * NS_PER_MS;

  for (uint32_t cpu = 0; cpu < self->n_cpus; cpu++)
    add_cpu (self, cpu);
  run (self, 0, WARM_MS);
  wait_for_namer ();

  const int64_t namer_start_ns = get_other_threads_ns ();

  run (self, WARM_MS, WARM_MS + MEASURED_MS);
  wait_for_namer ();
  printf ("%f %f %f\n", (double) self->drain_ns / measured_ns, (double) self->worker_ns / measured_ns,
          (double) (get_other_threads_ns () - namer_start_ns) / measured_ns);
  intake_finish (intake, NULL);
  for (uint32_t cpu = 0; cpu < self->n_cpus; cpu++)
    perf_ring_free (self->cpus[cpu].ring);
  return samples_get_length (recording_get_samples (recording, 0)) ==
         (size_t) self->n_cpus * (WARM_MS + MEASURED_MS);
}

int
main (int argc, char **argv)
{
  g_autoptr (GMappedFile) file = argc == 3 ? g_mapped_file_new (argv[1], FALSE, NULL) : NULL;
  g_autoptr (GArray) script = g_array_new (FALSE, FALSE, sizeof (Played));
  Model model = { .script = script };
  guint64 n_cpus;

  if (file == NULL || !g_ascii_string_to_unsigned (argv[2], 10, 1, MAX_CPUS, &n_cpus, NULL) ||
      !read_script (&model, cursor_init (g_mapped_file_get_contents (file), g_mapped_file_get_length (file),
                                         G_BYTE_ORDER)))
    {
      fputs ("Usage: many-cpus PERF.DATA CPUS\nThe file is of one command and one event, recorded here.\n",
             stderr);
      return 2;
    }

  /* The played processes are not in /proc. */
  const MachineOptions machine = { .proc_dir = (char *) "/dev/null", .kallsyms = (char *) "/proc/kallsyms" };
  g_autoptr (Recording) recording = recording_new ();
  g_autoptr (RunState) run = run_state_new (&machine, true);
  Intake *intake = intake_new (run, recording, &(IntakeSetup){ .is_live = true });
  g_autoptr (PerfEventTable) events = perf_event_table_new ();
  g_autoptr (PerfDecoder) decoder = perf_decoder_new (events, intake_get_sink (intake));
  g_autoptr (PerfQueue) inbox = perf_queue_new ();
  g_autoptr (PerfQueue) records = perf_queue_new ();

  perf_event_table_add (events, &model.attr)->kind = &kind_cpu;
  model.n_cpus = (uint32_t) n_cpus;
  model.inbox = inbox;
  model.records = records;
  model.decoder = decoder;

  const bool has_all = measure (&model, intake, recording);

  intake_free (intake);
  if (!has_all)
    fputs ("many-cpus: not every sample reached the recording\n", stderr);
  return !has_all;
}
