/* Converts each type of perfcore event to our events. */

#include <inttypes.h>

#include "lib/formats/perfcore/perfcore.h"
#include "lib/util/id-map.h"
#include "lib/util/input-limits.h"

/* The address range of SerenityOS's 64-bit kernel, which the file does not state. */
#define KERNEL_BASE UINT64_C (0x2000000000)
#define KERNEL_END UINT64_C (0x4000000000)
#define HIDDEN_KERNEL_ADDRESS UINT64_C (0xdeadc0de) /* what a user other than root sees */

enum
{
  MAX_OTHER_KINDS = 64,
};

static const ExtraInfo switch_extras[] = { { "next_pid", EXTRA_NUMBER }, { "next_tid", EXTRA_NUMBER } };
static const KindInfo kind_switches = {
  "context_switch", UNIT_EVENTS, 1, KIND_HAS_TIME, G_N_ELEMENTS (switch_extras), switch_extras,
};

/* The regions of one ELF file in one process. Offsets count from the lowest of them. */
typedef struct
{
  uint64_t base;
  uint64_t code_start;
  uint64_t code_end;
} Image;

struct PerfcoreDecoder
{
  const EventSink *sink;
  GHashTable *strings;
  const SampleWorth *worth;
  bool is_32_bit;
  GHashTable *images;      /* from a pid to a table from a path to an Image */
  GHashTable *other_kinds; /* from a type to a KindInfo */
};

PerfcoreDecoder *
perfcore_decoder_new (const EventSink *sink, GHashTable *strings, const SampleWorth *worth, bool is_32_bit)
{
  PerfcoreDecoder *self = g_new (PerfcoreDecoder, 1);

  *self = (PerfcoreDecoder){
    .sink = sink,
    .strings = strings,
    .worth = worth,
    .is_32_bit = is_32_bit,
    .images = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_hash_table_unref),
    .other_kinds = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free),
  };
  return self;
}

void
perfcore_decoder_free (PerfcoreDecoder *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->images);
  g_hash_table_unref (self->other_kinds);
  g_free (self);
}

static bool
has_field (const PerfcoreEvent *from, PerfcoreField field)
{
  return from->present & 1U << field;
}

static int64_t
ticks_to_ns (uint64_t ticks)
{
  return (int64_t) MIN (ticks, LIMIT_TIME_NS / PERFCORE_NS_PER_TICK) * PERFCORE_NS_PER_TICK;
}

static int64_t
time_of (const PerfcoreEvent *from)
{
  return ticks_to_ns (from->numbers[PERFCORE_TIMESTAMP]) +
         (int64_t) (from->numbers[PERFCORE_EXTRA_NS] % PERFCORE_NS_PER_TICK);
}

static Event
event_from (EventType type, const PerfcoreEvent *from)
{
  Event event = event_init (type);

  event.pid = from->pid;
  event.tid = from->tid > 0 ? from->tid : from->pid;
  if (has_field (from, PERFCORE_TIMESTAMP))
    event.time_ns = time_of (from);
  return event;
}

/* NULL for an index that the table lacks. */
static const char *
find_string (const PerfcoreDecoder *self, const PerfcoreEvent *from, PerfcoreField field)
{
  if (!has_field (from, field) || from->numbers[field] > UINT32_MAX)
    return NULL;
  return g_hash_table_lookup (self->strings, GUINT_TO_POINTER (from->numbers[field]));
}

static bool
is_in_kernel (const PerfcoreDecoder *self, uint64_t address)
{
  if (self->is_32_bit)
    return address >= PERFCORE_KERNEL_BASE_32_BIT;
  return address == HIDDEN_KERNEL_ADDRESS || (address >= KERNEL_BASE && address < KERNEL_END) ||
         address > INT64_MAX;
}

static EventStack
stack_from (const PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  EventStack stack = { .addresses = (const uint64_t *) from->stack->data, .n_addresses = from->stack->len };

  /* A zero is the return address of the outermost function. */
  while (stack.n_addresses > 0 && stack.addresses[stack.n_addresses - 1] == 0)
    stack.n_addresses--;
  if (has_field (from, PERFCORE_KERNEL_FRAMES))
    stack.n_kernel = (uint32_t) MIN (from->numbers[PERFCORE_KERNEL_FRAMES], stack.n_addresses);
  else
    while (stack.n_kernel < stack.n_addresses && is_in_kernel (self, stack.addresses[stack.n_kernel]))
      stack.n_kernel++;
  if (from->is_truncated ||
      (from->stack->len == PERFCORE_MAX_FRAMES && stack.n_addresses == PERFCORE_MAX_FRAMES))
    stack.end = STACK_CUT_DEPTH;
  return stack;
}

static void
emit_sample (const PerfcoreDecoder *self,
             const PerfcoreEvent *from,
             const KindInfo *kind,
             uint64_t weight,
             const ExtraValue *extras)
{
  Event event = event_from (EVENT_SAMPLE, from);

  event.time_ns = time_of (from);
  event.sample.kind = kind;
  event.sample.weight = weight;
  event.sample.extras = extras;
  event.sample.stack = stack_from (self, from);
  event_emit (self->sink, &event);
}

static void
emit_loss (const PerfcoreDecoder *self, const PerfcoreEvent *from, LossReason reason, uint64_t count)
{
  event_emit_loss (self->sink, reason, CPU_UNKNOWN,
                   has_field (from, PERFCORE_TIMESTAMP) ? time_of (from) : TIME_UNKNOWN, count, count);
}

static void
decode_sample (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  emit_sample (self, from, &self->worth->kind, self->worth->weight, NULL);
}

/* The loader names its regions "PATH: .text" and the like. NULL for a region that is no part of a file. */
static char *
path_of_region (const char *name)
{
  const char *section = g_strrstr (name, ": .");

  if (strstr (name, "Loader.so") != NULL)
    return g_strdup ("/usr/lib/Loader.so");
  if (section == NULL)
    return NULL;

  const int length = (int) (section - name);
  const bool is_library = memchr (name, '/', (size_t) length) == NULL && strstr (name, ".so") != NULL;

  return g_strdup_printf ("%s%.*s", is_library ? "/usr/lib/" : "", length, name);
}

static Image *
find_image (PerfcoreDecoder *self, int32_t pid, const char *path)
{
  GHashTable *images = g_hash_table_lookup (self->images, GINT_TO_POINTER (pid));

  if (images == NULL)
    {
      images = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
      g_hash_table_insert (self->images, GINT_TO_POINTER (pid), images);
    }
  if (!g_hash_table_contains (images, path))
    g_hash_table_insert (images, g_strdup (path),
                         g_memdup2 (&(Image){ UINT64_MAX, UINT64_MAX, 0 }, sizeof (Image)));
  return g_hash_table_lookup (images, path);
}

static void
decode_mmap (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  g_autofree char *path = path_of_region (from->name);
  const uint64_t start = from->numbers[PERFCORE_PTR];
  const uint64_t end = start + from->numbers[PERFCORE_SIZE];

  if (path == NULL || end <= start)
    return;

  Image *image = find_image (self, from->pid, path);
  Event event = event_from (EVENT_MAP, from);

  image->base = MIN (image->base, start);
  if (g_str_has_suffix (from->name, ".text") || strstr (from->name, ": .") == NULL)
    {
      image->code_start = MIN (image->code_start, start);
      image->code_end = MAX (image->code_end, end);
    }
  event.map = (EventMap){ image->code_start, image->code_end, image->code_start - image->base, .path = path };
  if (image->code_end != 0)
    event_emit (self->sink, &event);
}

static void
decode_munmap (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  Event event = event_from (EVENT_UNMAP, from);

  event.map = (EventMap){ .start = from->numbers[PERFCORE_PTR], .path = "" };
  event.map.end = event.map.start + from->numbers[PERFCORE_SIZE];
  if (event.map.end > event.map.start)
    event_emit (self->sink, &event);
}

/* A process with no executable has its name between angle brackets. */
static void
decode_exec (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  const char *path = from->name;
  g_autofree char *name = path[0] == '<' && g_str_has_suffix (path, ">")
                              ? g_strndup (path + 1, strlen (path) - 2)
                              : g_path_get_basename (path);
  Event event = event_from (EVENT_EXEC, from);

  g_hash_table_remove (self->images, GINT_TO_POINTER (from->pid));
  event.tid = from->pid;
  event.task.name = path[0] != '\0' ? name : NULL;
  event.task.command_line = path[0] == '/' ? path : NULL;
  event_emit (self->sink, &event);
}

static void
decode_process_exit (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  Event event = event_from (EVENT_EXIT, from);

  g_hash_table_remove (self->images, GINT_TO_POINTER (from->pid));
  event.tid = PID_UNKNOWN;
  event_emit (self->sink, &event);
}

/* The main thread starts and ends with its process. */
static void
decode_thread_change (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  Event event = event_from (strcmp (from->type, "thread_exit") == 0 ? EVENT_EXIT : EVENT_FORK, from);

  event.fork.parent_pid = from->pid;
  event.fork.parent_tid = from->pid;
  if (event.tid != event.pid)
    event_emit (self->sink, &event);
}

static void
decode_memory (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  Event event = event_from (g_str_has_suffix (from->type, "free") ? EVENT_FREE : EVENT_ALLOCATION, from);

  event.time_ns = time_of (from);
  event.memory.address = from->numbers[PERFCORE_PTR];
  event.memory.size = from->numbers[PERFCORE_SIZE];
  event.memory.is_kernel = from->type[0] == 'k';
  event.memory.stack = stack_from (self, from);
  event_emit (self->sink, &event);
}

static void
decode_signpost (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  const char *label = find_string (self, from, PERFCORE_ARG1);
  const char *group = find_string (self, from, PERFCORE_GROUP_INDEX);
  const char *message = find_string (self, from, PERFCORE_MESSAGE_INDEX);
  g_autofree char *numbered = g_strdup_printf ("Signpost #%" PRIu64, from->numbers[PERFCORE_ARG1]);
  g_autofree char *argument = g_strdup_printf ("%" PRIu64, from->numbers[PERFCORE_ARG2]);
  Event event = event_from (EVENT_MARK, from);

  event.time_ns = time_of (from);
  event.mark.group = group != NULL ? group : "signpost";
  event.mark.name = label != NULL ? label : numbered;
  event.mark.message = message != NULL ? message : argument;
  event.mark.duration_ns = (int64_t) MIN (from->numbers[PERFCORE_DURATION_NS], INT64_MAX);
  event_emit (self->sink, &event);
}

static ExtraValue
io_number (const PerfcoreEvent *from, PerfcoreField field)
{
  return (ExtraValue){ .number = has_field (from, field) ? (int64_t) from->numbers[field] : IO_UNKNOWN };
}

/* Also the older type `read`, which has two times in place of a duration. */
static void
decode_file_call (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  const bool is_old = strcmp (from->type, "read") == 0;
  const int64_t ticks_ns =
      ticks_to_ns (from->numbers[PERFCORE_TIMESTAMP]) - ticks_to_ns (from->numbers[PERFCORE_START_TIMESTAMP]);
  const char *path = find_string (self, from, PERFCORE_FILENAME_INDEX);
  const ExtraValue extras[N_IO_EXTRAS] = {
    [IO_EXTRA_CALL] = { .text = is_old ? "read" : from->name },
    [IO_EXTRA_PATH] = { .text = g_strcmp0 (path, "") != 0 ? path : NULL },
    [IO_EXTRA_FD] = io_number (from, PERFCORE_FD),
    [IO_EXTRA_FLAGS] = io_number (from, PERFCORE_OPTIONS),
    [IO_EXTRA_MODE] = io_number (from, PERFCORE_MODE),
    [IO_EXTRA_OFFSET] = io_number (from, PERFCORE_OFFSET),
    [IO_EXTRA_SIZE] = io_number (from, PERFCORE_SIZE),
    [IO_EXTRA_RESULT] = io_number (from, PERFCORE_RESULT),
  };

  emit_sample (self, from, &kind_io,
               has_field (from, PERFCORE_START_TIMESTAMP) ? (uint64_t) MAX (ticks_ns, 0)
                                                          : from->numbers[PERFCORE_DURATION_NS],
               extras);
}

static void
decode_switch (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  const ExtraValue extras[] = { { .number = (int64_t) from->numbers[PERFCORE_NEXT_PID] },
                                { .number = (int64_t) from->numbers[PERFCORE_NEXT_TID] } };

  emit_sample (self, from, &kind_switches, 1, extras);
}

/* `page_fault`, `syscall` and any type that is newer than this reader. */
static void
decode_other (PerfcoreDecoder *self, const PerfcoreEvent *from)
{
  KindInfo *kind = g_hash_table_lookup (self->other_kinds, from->type);

  if (kind == NULL && from->type[0] != '\0' && g_hash_table_size (self->other_kinds) < MAX_OTHER_KINDS)
    {
      kind = g_new (KindInfo, 1);
      *kind = (KindInfo){ .name = from->type, .unit = UNIT_EVENTS, .flags = KIND_HAS_TIME };
      g_hash_table_insert (self->other_kinds, (gpointer) from->type, kind);
    }
  if (kind != NULL)
    emit_sample (self, from, kind, 1, NULL);
  else
    emit_loss (self, from, LOSS_UNPARSED, 1);
}

void
perfcore_decoder_decode (PerfcoreDecoder *self, const PerfcoreEvent *event)
{
  static const struct
  {
    const char *type;
    void (*decode) (PerfcoreDecoder *self, const PerfcoreEvent *from);
  } decoders[] = {
    { "sample", decode_sample },
    { "mmap", decode_mmap },
    { "munmap", decode_munmap },
    { "process_create", decode_exec },
    { "process_exec", decode_exec },
    { "process_exit", decode_process_exit },
    { "thread_create", decode_thread_change },
    { "thread_exit", decode_thread_change },
    { "context_switch", decode_switch },
    { "malloc", decode_memory },
    { "free", decode_memory },
    { "kmalloc", decode_memory },
    { "kfree", decode_memory },
    { "signpost", decode_signpost },
    { "filesystem", decode_file_call },
    { "read", decode_file_call },
  };

  if (event->numbers[PERFCORE_LOST_SAMPLES] > 0)
    emit_loss (self, event, LOSS_LOST, event->numbers[PERFCORE_LOST_SAMPLES]);
  for (size_t i = 0; i < G_N_ELEMENTS (decoders); i++)
    if (strcmp (event->type, decoders[i].type) == 0)
      {
        decoders[i].decode (self, event);
        return;
      }
  decode_other (self, event);
}
