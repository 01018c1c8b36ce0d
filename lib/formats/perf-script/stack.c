#include "lib/formats/perf-script/stack.h"

#include <string.h>

#include "lib/formats/common/module-names.h"
#include "lib/formats/perf/record.h"
#include "lib/util/input-limits.h"

#define LOWEST_KERNEL_ADDRESS UINT64_C (0xff00000000000000)

/* Java agents name inlined methods "Louter;::method->Linner;::method". */
#define JAVA_INLINING "->L"

struct ScriptStack
{
  GArray *frames; /* of EventFrame */
  GStringChunk *text;
  uint64_t last_address;
  uint32_t n_lines; /* of frames that are not inlined */
};

ScriptStack *
script_stack_new (void)
{
  ScriptStack *self = g_new0 (ScriptStack, 1);

  self->frames = g_array_new (FALSE, FALSE, sizeof (EventFrame));
  self->text = g_string_chunk_new (16 << 10);
  return self;
}

void
script_stack_free (ScriptStack *self)
{
  if (self == NULL)
    return;
  g_array_unref (self->frames);
  g_string_chunk_free (self->text);
  g_free (self);
}

void
script_stack_reset (ScriptStack *self)
{
  g_array_set_size (self->frames, 0);
  g_string_chunk_clear (self->text);
  self->n_lines = 0;
}

static char *
copy_text (ScriptStack *self, Span text)
{
  if (span_is_empty (text))
    return NULL;
  return g_string_chunk_insert_len (self->text, text.at, (gssize) MIN (span_length (text), LIMIT_NAME_BYTES));
}

static EventFrame *
get_last (const ScriptStack *self)
{
  return self->frames->len > 0 ? &g_array_index (self->frames, EventFrame, self->frames->len - 1) : NULL;
}

/* perf prints either an address or an offset here, depending on its version, so the number cannot be
 * looked up in the binary. It only keeps frames apart. */
static const char *
make_up_name (ScriptStack *self, const char *module, uint64_t address)
{
  const char *slash = strrchr (module, '/');
  g_autofree char *name =
      g_strdup_printf ("%s+0x%" G_GINT64_MODIFIER "x", slash != NULL ? slash + 1 : module, address);

  return g_string_chunk_insert (self->text, name);
}

/* perf prints no module for inlined frames: they share that of the function around them. */
static void
share_module (ScriptStack *self, const EventFrame *outer)
{
  for (guint i = self->frames->len; i-- > 0;)
    {
      EventFrame *frame = &g_array_index (self->frames, EventFrame, i);

      if (!(frame->flags & FUNCTION_INLINED) || frame->module != NULL)
        break;
      frame->module = outer->module;
      frame->flags |= outer->flags & FUNCTION_KERNEL;
    }
}

static void
add_inlined_methods (ScriptStack *self, char *name, const EventFrame *outer)
{
  for (size_t length = strlen (name); length-- > 1;)
    if (g_str_has_prefix (name + length, JAVA_INLINING))
      {
        EventFrame inlined = *outer;

        inlined.name = name + length + strlen ("->");
        inlined.flags |= FUNCTION_INLINED;
        g_array_append_val (self->frames, inlined);
        name[length] = '\0';
      }
}

bool
script_stack_add (ScriptStack *self, const ScriptFrame *frame)
{
  const EventFrame *last = get_last (self);
  char *name = copy_text (self, frame->symbol);
  EventFrame added = { .name = name, .module = copy_text (self, frame->module) };

  if (added.module != NULL)
    added.flags = module_name_classify (added.module);
  if (frame->address >= LOWEST_KERNEL_ADDRESS && (last == NULL || last->flags & FUNCTION_KERNEL))
    added.flags |= FUNCTION_KERNEL;
  if (frame->is_inlined)
    added.flags |= FUNCTION_INLINED;
  else
    self->n_lines++;

  if (name == NULL && added.module != NULL)
    {
      added.name = make_up_name (self, added.module, frame->address);
      added.flags |= FUNCTION_UNNAMED;
    }
  if (added.module != NULL && frame->address == self->last_address)
    share_module (self, &added);
  if (name != NULL && name[0] == 'L' && added.flags & FUNCTION_JIT)
    add_inlined_methods (self, name, &added);
  g_array_append_val (self->frames, added);
  self->last_address = frame->address;
  return self->frames->len <= LIMIT_STACK_FRAMES;
}

bool
script_stack_add_source (ScriptStack *self, const ScriptLine *line)
{
  EventFrame *last = get_last (self);

  if (last == NULL)
    return false;
  last->file = copy_text (self, line->file);
  last->line = line->line;
  if (line->frame.is_inlined && !(last->flags & FUNCTION_INLINED))
    {
      last->flags |= FUNCTION_INLINED;
      self->n_lines--;
    }
  return true;
}

EventStack
script_stack_get (const ScriptStack *self)
{
  return (EventStack){ .frames = (const EventFrame *) (gconstpointer) self->frames->data,
                       .n_frames = self->frames->len,
                       .end = self->n_lines == PERF_DEFAULT_MAX_STACK ? STACK_CUT_DEPTH : STACK_WHOLE };
}
