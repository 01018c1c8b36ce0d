#include "lib/formats/ftrace/frame-names.h"

#include <fnmatch.h>
#include <inttypes.h>

struct FrameNames
{
  GHashTable *by_text;
  GString *key;
};

static const struct
{
  const char *pattern;
  FrameRole role;
} roles[] = {
  { "*hrtimer_run_queues", ROLE_TIMER },
  { "hrtimer_interrupt", ROLE_TIMER },
  { "__do_softirq*", ROLE_SOFTIRQ },
  { "handle_softirqs*", ROLE_SOFTIRQ },
  { "*_new_exec", ROLE_EXEC },

  /* x86 */
  { "asm_sysvec_*", ROLE_INTERRUPT_ENTRY },
  { "asm_fred_entrypoint_*", ROLE_INTERRUPT_ENTRY },
  { "asm_common_interrupt", ROLE_INTERRUPT_ENTRY },
  { "common_interrupt", ROLE_INTERRUPT_ENTRY },
  { "ret_from_intr", ROLE_INTERRUPT_ENTRY },
  { "apic_timer_interrupt", ROLE_INTERRUPT_ENTRY },
  { "hv_stimer0_callback_vector", ROLE_INTERRUPT_ENTRY },
  { "hyperv_callback_vector", ROLE_INTERRUPT_ENTRY },
  { "xen_hvm_callback_vector", ROLE_INTERRUPT_ENTRY },
  { "*xen_*hypervisor_callback", ROLE_INTERRUPT_ENTRY },

  /* Arm */
  { "el??_??_irq", ROLE_INTERRUPT_ENTRY },
  { "el??_??_fiq", ROLE_INTERRUPT_ENTRY },
  { "el?_irq", ROLE_INTERRUPT_ENTRY },
  { "el0_irq_naked", ROLE_INTERRUPT_ENTRY },
  { "__irq_svc", ROLE_INTERRUPT_ENTRY },
  { "__irq_usr", ROLE_INTERRUPT_ENTRY },

  /* 32-bit x86 and RISC-V; PowerPC; s390 */
  { "handle_exception", ROLE_INTERRUPT_ENTRY },
  { "ret_from_exception", ROLE_INTERRUPT_ENTRY },
  { "decrementer_common*", ROLE_INTERRUPT_ENTRY },
  { "ext_int_handler", ROLE_INTERRUPT_ENTRY },
};

static FrameRole
find_role (const char *name)
{
  for (size_t i = 0; i < G_N_ELEMENTS (roles); i++)
    if (fnmatch (roles[i].pattern, name, 0) == 0)
      return roles[i].role;
  return ROLE_NONE;
}

static void
frame_name_free (gpointer data)
{
  FrameName *self = data;

  g_free (self->name);
  g_free (self->module);
  g_free (self);
}

static FrameName *
frame_name_new (const TraceFrame *frame, bool is_user)
{
  FrameName *self = g_new0 (FrameName, 1);
  g_autofree char *module = g_strndup (frame->module.at, span_length (frame->module));

  if (is_user)
    {
      g_autofree char *file = g_path_get_basename (module);

      self->name = g_strdup_printf ("%s+0x%" PRIx64, file, frame->offset);
      self->module = g_steal_pointer (&module);
    }
  else
    {
      self->name = g_strndup (frame->name.at, span_length (frame->name));
      self->module = g_strdup_printf ("[%s]", span_is_empty (frame->module) ? "kernel" : module);
      self->role = find_role (self->name);
    }
  return self;
}

FrameNames *
frame_names_new (void)
{
  FrameNames *self = g_new0 (FrameNames, 1);

  self->by_text = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, frame_name_free);
  self->key = g_string_new (NULL);
  return self;
}

void
frame_names_free (FrameNames *self)
{
  if (self == NULL)
    return;
  g_hash_table_unref (self->by_text);
  g_string_free (self->key, TRUE);
  g_free (self);
}

const FrameName *
frame_names_intern (FrameNames *self, const TraceFrame *frame, bool is_user)
{
  if (span_is_empty (is_user ? frame->module : frame->name))
    return NULL;

  g_string_truncate (self->key, 0);
  if (is_user)
    {
      char offset[24];

      g_snprintf (offset, sizeof offset, "\n%" PRIx64, frame->offset);
      g_string_append (self->key, offset);
    }
  else
    g_string_append_len (self->key, frame->name.at, (gssize) span_length (frame->name));
  g_string_append_c (self->key, '\n');
  g_string_append_len (self->key, frame->module.at, (gssize) span_length (frame->module));

  FrameName *name = g_hash_table_lookup (self->by_text, self->key->str);
  if (name == NULL)
    {
      name = frame_name_new (frame, is_user);
      g_hash_table_insert (self->by_text, g_strdup (self->key->str), name);
    }
  return name;
}
