#include "lib/formats/ftrace/raw-assembler.h"

#include "lib/formats/ftrace/cpu-table.h"

/* The first number of a line. */
typedef enum
{
  PART_OVERFLOW = -1,
  PART_BEGIN = 0,
  PART_KERNEL_FRAME = 1,
  PART_USER_FRAME = 2,
  PART_END = 3,
} Part;

enum
{
  OVERFLOW_DEPTH = 512,
  MAX_FRAMES = OVERFLOW_DEPTH + 1,
  FEWEST_LINES_PER_SAMPLE = 3,
  SAMPLES_TO_JUDGE_CALLERS = 50, /* at the end of the trace */
  SAMPLES_TO_JUDGE_EARLY = 2000,
};

/* Addresses on x86-64, as the signed numbers that the tracer prints. */
#define LOWEST_CODE INT64_C (0x400000)
#define KERNEL_CODE_END INT64_C (-0x40000000)
#define VSYSCALL_START INT64_C (-0xa00000)
#define VSYSCALL_END INT64_C (-0x800000)

typedef enum
{
  SAMPLE_NONE,
  SAMPLE_OPEN,
  SAMPLE_TORN,     /* open, and known to have lost lines */
  SAMPLE_HEADLESS, /* its first line was lost; already counted as incomplete */
} SampleState;

typedef struct
{
  SampleState state;
  int32_t tid;
  int32_t cpu;
  int64_t time_ns;
  bool has_overflowed;
  uint32_t n_kernel;
  uint32_t n_frames;
  uint32_t capacity;
  uint64_t *frames;
  char comm[17];
} OpenSample;

struct RawAssembler
{
  const EventSink *sink;
  CpuTable cpus;
  int64_t last_time_ns;
  Event event; /* reused: clearing a new one for each sample slows short stacks down */

  /* The kernel's word size is not stated, so it is inferred from the addresses. */
  bool saw_64_bits;
  bool saw_high_user_half;

  uint64_t n_missed; /* lost or incomplete */
  uint64_t n_samples;
  uint64_t n_lines; /* the lines that made up `n_samples` */
  uint64_t n_in_user_mode;
  uint64_t n_with_caller;
  uint64_t n_with_false_caller;
};

static void
open_sample_free (gpointer data)
{
  OpenSample *sample = data;

  g_free (sample->frames);
  g_free (sample);
}

RawAssembler *
raw_assembler_new (const EventSink *sink)
{
  RawAssembler *self = g_new0 (RawAssembler, 1);

  self->sink = sink;
  self->last_time_ns = TIME_UNKNOWN;
  self->event = event_init (EVENT_SAMPLE);
  self->event.sample.kind = &kind_cpu;
  self->event.sample.weight = 1;
  cpu_table_init (&self->cpus, sizeof (OpenSample), open_sample_free);
  return self;
}

void
raw_assembler_free (RawAssembler *self)
{
  if (self == NULL)
    return;
  cpu_table_clear (&self->cpus);
  g_free (self);
}

static void
count_incomplete (RawAssembler *self, int32_t cpu)
{
  self->n_missed++;
  event_emit_loss (self->sink, LOSS_INCOMPLETE, cpu, self->last_time_ns, 1, 1);
}

static bool
is_vsyscall (int64_t address)
{
  return address >= VSYSCALL_START && address < VSYSCALL_END;
}

/* Undoes the sign extension of a 32-bit kernel's addresses. */
static void
narrow_addresses (RawAssembler *self, OpenSample *sample)
{
  for (uint32_t i = sample->n_kernel; i < sample->n_frames; i++)
    if ((int64_t) sample->frames[i] < 0 && !is_vsyscall ((int64_t) sample->frames[i]))
      self->saw_high_user_half = true;

  for (uint32_t i = 0; i < sample->n_frames; i++)
    if (self->saw_high_user_half || (i < sample->n_kernel && (int64_t) sample->frames[i] >= KERNEL_CODE_END))
      sample->frames[i] &= UINT32_MAX;
}

static void
judge_callers (RawAssembler *self)
{
  if (self->n_with_caller < self->n_in_user_mode / 20)
    event_emit_note (self->sink,
                     "These samples have no callers: self counts are right, totals are not. The sysprof "
                     "tracer of most x86-64 kernels cannot follow frame pointers, and no kernel's can in "
                     "programs that were built without them.");
  else if (self->n_with_false_caller > self->n_with_caller / 4)
    event_emit_note (self->sink,
                     "Many callers in these samples are wrong: trust only the self counts. Linux 2.6.27 on "
                     "x86-64 does this, and so do programs that were built without frame pointers.");
}

static void
tally_callers (RawAssembler *self, const OpenSample *sample)
{
  if (sample->n_kernel > 0)
    return;
  self->n_in_user_mode++;
  if (sample->n_frames > 1)
    {
      self->n_with_caller++;
      self->n_with_false_caller += self->saw_64_bits && sample->frames[1] < LOWEST_CODE;
    }
  if (self->n_in_user_mode == SAMPLES_TO_JUDGE_EARLY)
    judge_callers (self);
}

static void
emit_sample (RawAssembler *self, OpenSample *sample)
{
  Event *event = &self->event;

  if (!self->saw_64_bits)
    narrow_addresses (self, sample);
  self->n_samples++;
  self->n_lines += sample->n_frames + 2;
  tally_callers (self, sample);

  /* Linux 2.6.27 prints some entries before their time is written. */
  if (sample->time_ns != 0 || self->last_time_ns == TIME_UNKNOWN)
    self->last_time_ns = sample->time_ns;

  event->cpu = sample->cpu;
  event->tid = sample->tid;
  event->time_ns = self->last_time_ns;
  event->sample.comm = sample->comm[0] != '\0' ? sample->comm : NULL;
  event->sample.stack.addresses = sample->frames;
  event->sample.stack.n_addresses = sample->n_frames;
  event->sample.stack.n_kernel = sample->n_kernel;
  event->sample.stack.end = sample->has_overflowed ? STACK_CUT_DEPTH : STACK_WHOLE;
  event_emit (self->sink, event);
}

static void
begin_sample (RawAssembler *self, OpenSample *sample, const TraceLine *line)
{
  if (sample->state == SAMPLE_OPEN || sample->state == SAMPLE_TORN)
    count_incomplete (self, line->cpu);
  sample->state = line->special[2] == line->tid ? SAMPLE_OPEN : SAMPLE_TORN;
  sample->tid = line->tid;
  sample->cpu = line->cpu;
  sample->time_ns = line->time_ns;
  sample->has_overflowed = false;
  sample->n_kernel = 0;
  sample->n_frames = 0;
  span_copy (line->comm, sample->comm, sizeof sample->comm);
}

static void
add_frame (RawAssembler *self, OpenSample *sample, const TraceLine *line)
{
  bool is_kernel = line->special[0] == PART_KERNEL_FRAME;

  if (sample->n_frames == MAX_FRAMES || (is_kernel && sample->n_kernel < sample->n_frames))
    {
      sample->state = SAMPLE_TORN;
      return;
    }
  if (sample->n_frames == sample->capacity)
    {
      sample->capacity = MAX (2 * sample->capacity, 8);
      sample->frames = g_renew (uint64_t, sample->frames, sample->capacity);
    }
  sample->frames[sample->n_frames++] = (uint64_t) line->special[1];
  sample->n_kernel += is_kernel;
  if (!self->saw_64_bits)
    self->saw_64_bits =
        line->special[1] != (int32_t) line->special[1] || line->special[2] != (int32_t) line->special[2];
}

/* After a silent loss, the start of one sample may be joined to the end of another. Often only the depth in
 * the end line reveals that. The depth excludes the first user frame. */
static bool
agrees_with_end (const OpenSample *sample, const TraceLine *end)
{
  int64_t depth = sample->n_frames - (sample->n_frames > sample->n_kernel);

  return sample->n_frames > 0 && end->special[1] == sample->tid && end->special[2] == depth &&
         sample->has_overflowed == (depth == OVERFLOW_DEPTH);
}

static void
end_sample (RawAssembler *self, OpenSample *sample, const TraceLine *line)
{
  if (sample->state == SAMPLE_OPEN && agrees_with_end (sample, line))
    emit_sample (self, sample);
  else if (sample->state != SAMPLE_HEADLESS)
    count_incomplete (self, line->cpu);
  sample->state = SAMPLE_NONE;
}

static bool
add_line (RawAssembler *self, OpenSample *sample, const TraceLine *line)
{
  int64_t part = line->special[0];

  /* The option `stacktrace` adds lines of the same shape. */
  if (part < PART_OVERFLOW || part > PART_END || (part == PART_OVERFLOW && line->special[1] != -1))
    return false;
  if (part == PART_BEGIN)
    {
      begin_sample (self, sample, line);
      return true;
    }

  if (sample->state == SAMPLE_NONE)
    {
      count_incomplete (self, line->cpu);
      sample->state = SAMPLE_HEADLESS;
    }
  else if (sample->state == SAMPLE_OPEN && sample->tid != line->tid)
    sample->state = SAMPLE_TORN;
  if (sample->time_ns == 0)
    sample->time_ns = line->time_ns;

  if (part == PART_END)
    end_sample (self, sample, line);
  else if (part == PART_OVERFLOW)
    sample->has_overflowed = true;
  else if (sample->state == SAMPLE_OPEN)
    add_frame (self, sample, line);
  return true;
}

size_t
raw_assembler_add (RawAssembler *self, const TraceLine *lines, size_t n_lines)
{
  OpenSample *sample = NULL;
  size_t n_foreign = 0;

  for (size_t i = 0; i < n_lines; i++)
    {
      if (i == 0 || lines[i].cpu != lines[i - 1].cpu)
        sample = cpu_table_get (&self->cpus, lines[i].cpu);
      n_foreign += !add_line (self, sample, &lines[i]);
    }
  return n_foreign;
}

void
raw_assembler_add_loss (RawAssembler *self, const TraceLine *line)
{
  OpenSample *sample = cpu_table_get (&self->cpus, line->cpu);
  uint64_t lines_per_sample = self->n_samples > 0 ? self->n_lines / self->n_samples : FEWEST_LINES_PER_SAMPLE;

  if (sample->state == SAMPLE_OPEN)
    sample->state = SAMPLE_TORN;
  self->n_missed += line->n_lost / lines_per_sample;
  event_emit_loss (self->sink, LOSS_LOST, line->cpu, self->last_time_ns, line->n_lost,
                   line->n_lost / lines_per_sample);
}

RawProgress
raw_assembler_get_progress (const RawAssembler *self)
{
  return (RawProgress){ self->last_time_ns, self->n_samples + self->n_missed };
}

uint64_t
raw_assembler_finish (RawAssembler *self)
{
  uint64_t n_open = 0;

  for (guint i = 0; i < self->cpus.states->len; i++)
    {
      OpenSample *sample = self->cpus.states->pdata[i];

      if (sample->state == SAMPLE_OPEN || sample->state == SAMPLE_TORN)
        {
          count_incomplete (self, sample->cpu);
          n_open++;
        }
      sample->state = SAMPLE_NONE;
    }
  if (self->n_in_user_mode >= SAMPLES_TO_JUDGE_CALLERS)
    judge_callers (self);
  return n_open;
}
