#include "ui/record-button.h"

#include <string.h>

#include "ui/common/widgets.h"
#include "ui/kind-choices.h"
#include "ui/process-completion.h"

#define ENGINE_AUTO "auto"

typedef enum
{
  TARGET_SYSTEM,
  TARGET_PROCESSES,
  TARGET_CGROUP,
  TARGET_COMMAND,
  N_TARGETS,
} Target;

/* The children of record-button.ui that belong to each target. */
static const struct
{
  const char *choice;
  const char *entry;
  const char *when_empty;
} target_widgets[N_TARGETS] = {
  [TARGET_SYSTEM] = { "system_choice", NULL, NULL },
  [TARGET_PROCESSES] = { "processes_choice", "processes_entry", "no process is chosen" },
  [TARGET_CGROUP] = { "cgroup_choice", "cgroup_entry", "no control group is chosen" },
  [TARGET_COMMAND] = { "command_choice", "command_entry", "there is no command to run" },
};

struct _RecordButton
{
  GtkMenuButton parent_instance;
  GtkLabel *summary;
  GtkWidget *start_button;
  GtkComboBoxText *engine;
  GtkLabel *engine_summary;
  GtkSpinButton *rate;
  KindChoices *kinds;
  GtkComboBox *unwind; /* in the order of UnwindMode */
  GtkToggleButton *choices[N_TARGETS];
  GtkEntry *entries[N_TARGETS];
  RecordOptions options;
};

G_DEFINE_TYPE (RecordButton, record_button, GTK_TYPE_MENU_BUTTON)

static Target
get_target (const RecordButton *self)
{
  for (Target target = TARGET_PROCESSES; target < N_TARGETS; target++)
    if (gtk_toggle_button_get_active (self->choices[target]))
      return target;
  return TARGET_SYSTEM;
}

/* The stripped text of the target's entry; empty if the target has no entry. */
static char *
get_target_text (const RecordButton *self, Target target)
{
  return g_strstrip (
      g_strdup (self->entries[target] != NULL ? gtk_entry_get_text (self->entries[target]) : ""));
}

static void
show_summary (RecordButton *self)
{
  const Target target = get_target (self);
  const char *title = gtk_button_get_label (GTK_BUTTON (self->choices[target]));
  g_autofree char *text = get_target_text (self, target);
  g_autofree char *summary = NULL;

  if (target == TARGET_SYSTEM && self->options.streams != NULL &&
      g_strcmp0 (gtk_combo_box_get_active_id (GTK_COMBO_BOX (self->engine)), ENGINE_NONE) == 0)
    summary = g_strdup ("Streams");
  else if (text[0] == '\0')
    pango_parse_markup (title, -1, '_', NULL, &summary, NULL, NULL);
  else
    summary = g_strconcat (target == TARGET_PROCESSES ? "pid " : "", text, NULL);
  label_update (self->summary, summary);
}

static void
on_target_typed (RecordButton *self, const GtkEntry *entry)
{
  for (Target target = TARGET_PROCESSES; target < N_TARGETS; target++)
    if (self->entries[target] == entry)
      gtk_toggle_button_set_active (self->choices[target], true);
  show_summary (self);
}

static void
on_target_chosen (RecordButton *self)
{
  GtkEntry *entry = self->entries[get_target (self)];

  if (entry != NULL && gtk_widget_get_mapped (GTK_WIDGET (entry)))
    gtk_entry_grab_focus_without_selecting (entry);
  show_summary (self);
}

static void
on_engine_chosen (RecordButton *self)
{
  const char *name = gtk_combo_box_get_active_id (GTK_COMBO_BOX (self->engine));
  const Engine *engine = engines_find (name);
  g_autofree char *summary = message_to_sentence (engine != NULL ? engine->summary
                                                  : g_str_equal (name, ENGINE_NONE)
                                                      ? "no CPU samples: only what the command says itself"
                                                      : "the first of the engines that works here");

  label_update (self->engine_summary, summary);
  show_summary (self);
}

static char *
join_pids (const GArray *pids)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < pids->len; i++)
    g_string_append_printf (text, "%s%d", i > 0 ? "," : "", g_array_index (pids, int32_t, i));
  return g_string_free (text, false);
}

static char *
join_command (const char *const *words)
{
  GString *text = g_string_new (NULL);

  for (size_t i = 0; words[i] != NULL; i++)
    {
      const bool is_plain = words[i][0] != '\0' && strpbrk (words[i], " \t\n'\"\\#") == NULL;
      g_autofree char *word = is_plain ? g_strdup (words[i]) : g_shell_quote (words[i]);

      g_string_append_printf (text, "%s%s", i > 0 ? " " : "", word);
    }
  return g_string_free (text, false);
}

/* The options' target as the form shows it. */
static char *
describe_target (const RecordOptions *options, Target *target)
{
  g_autofree char *text = NULL;

  *target = options->all               ? TARGET_SYSTEM
            : options->pids->len > 0   ? TARGET_PROCESSES
            : options->cgroup != NULL  ? TARGET_CGROUP
            : options->command != NULL ? TARGET_COMMAND
                                       : TARGET_SYSTEM;
  if (*target == TARGET_PROCESSES)
    return join_pids (options->pids);
  if (*target == TARGET_COMMAND)
    text = join_command ((const char *const *) options->command);
  return g_utf8_make_valid (*target == TARGET_CGROUP ? options->cgroup : text != NULL ? text : "", -1);
}

void
record_button_set_options (RecordButton *self, const RecordOptions *options)
{
  Target target;
  g_autofree char *text = describe_target (options, &target);

  record_options_copy (&self->options, options);
  if (self->entries[target] != NULL)
    gtk_entry_set_text (self->entries[target], text);
  gtk_toggle_button_set_active (self->choices[target], true);
  gtk_combo_box_set_active_id (GTK_COMBO_BOX (self->engine),
                               options->engine != NULL ? options->engine : ENGINE_AUTO);
  gtk_combo_box_set_active (self->unwind, options->unwind);
  gtk_spin_button_set_value (self->rate, options->rate_hz);
  kind_choices_set (self->kinds, options->events);
  show_summary (self);
}

static bool
read_target (RecordButton *self, GError **error)
{
  RecordOptions *options = &self->options;
  const Target target = get_target (self);
  g_autofree char *text = get_target_text (self, target);
  Target old_target;
  g_autofree char *old_text = describe_target (options, &old_target);

  if (target != TARGET_SYSTEM && text[0] == '\0')
    return fail (error, STASHPROF_ERROR_USAGE,
                 "%s\nFill it in, or choose another target, beside the Start button.",
                 target_widgets[target].when_empty);

  /* Keep an unedited target as it is. The command line can express more than the form, such as a command that
   * only sets the duration, or arguments that are not UTF-8. */
  if (target == old_target && g_str_equal (text, old_text))
    return true;
  options->all = false;
  g_array_set_size (options->pids, 0);
  g_clear_pointer (&options->command, g_strfreev);
  g_clear_pointer (&options->cgroup, g_free);
  if (target == TARGET_CGROUP)
    options->cgroup = g_steal_pointer (&text);
  else if (target == TARGET_COMMAND)
    return g_shell_parse_argv (text, NULL, &options->command, error);
  else if (target == TARGET_PROCESSES)
    {
      g_auto (GStrv) pids = g_strsplit_set (text, ", ", -1);

      for (size_t i = 0; pids[i] != NULL; i++)
        if (pids[i][0] != '\0' && !parse_id_list (pids[i], options->pids, error))
          return false;

      /* No pids would mean the whole system. */
      if (options->pids->len == 0)
        return fail (error, STASHPROF_ERROR_USAGE, "%s", target_widgets[target].when_empty);
    }
  return true;
}

const RecordOptions *
record_button_get_options (RecordButton *self, GError **error)
{
  const char *engine = gtk_combo_box_get_active_id (GTK_COMBO_BOX (self->engine));

  gtk_spin_button_update (self->rate);
  g_free (self->options.engine);
  self->options.engine = g_str_equal (engine, ENGINE_AUTO) ? NULL : g_strdup (engine);
  self->options.rate_hz = gtk_spin_button_get_value_as_int (self->rate);
  self->options.unwind = gtk_combo_box_get_active (self->unwind);
  g_clear_pointer (&self->options.events, g_strfreev);
  return kind_choices_get (self->kinds, &self->options.events, error) && read_target (self, error) &&
                 record_options_check (&self->options, error)
             ? &self->options
             : NULL;
}

void
record_button_close (RecordButton *self)
{
  gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (self), false);
}

static void
record_button_finalize (GObject *object)
{
  record_options_clear (&STASHPROF_RECORD_BUTTON (object)->options);
  G_OBJECT_CLASS (record_button_parent_class)->finalize (object);
}

static void
record_button_class_init (RecordButtonClass *class)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (class);

  G_OBJECT_CLASS (class)->finalize = record_button_finalize;
  g_type_ensure (KIND_CHOICES_TYPE);
  gtk_widget_class_set_template_from_resource (widget_class, "/stashprof/window/record-button.ui");
  gtk_widget_class_bind_template_child (widget_class, RecordButton, summary);
  gtk_widget_class_bind_template_child (widget_class, RecordButton, start_button);
  gtk_widget_class_bind_template_child (widget_class, RecordButton, engine);
  gtk_widget_class_bind_template_child (widget_class, RecordButton, engine_summary);
  gtk_widget_class_bind_template_child (widget_class, RecordButton, rate);
  gtk_widget_class_bind_template_child (widget_class, RecordButton, kinds);
  gtk_widget_class_bind_template_child (widget_class, RecordButton, unwind);
  for (Target target = 0; target < N_TARGETS; target++)
    {
      const gssize offset = (gssize) (target * sizeof (gpointer));

      gtk_widget_class_bind_template_child_full (widget_class, target_widgets[target].choice, false,
                                                 G_STRUCT_OFFSET (RecordButton, choices) + offset);
      if (target_widgets[target].entry != NULL)
        gtk_widget_class_bind_template_child_full (widget_class, target_widgets[target].entry, false,
                                                   G_STRUCT_OFFSET (RecordButton, entries) + offset);
    }
  gtk_widget_class_bind_template_callback (widget_class, on_target_typed);
  gtk_widget_class_bind_template_callback (widget_class, on_target_chosen);
  gtk_widget_class_bind_template_callback (widget_class, on_engine_chosen);
}

static void
record_button_init (RecordButton *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_popover_set_default_widget (gtk_menu_button_get_popover (GTK_MENU_BUTTON (self)), self->start_button);
  record_options_init (&self->options);
  gtk_combo_box_text_append (self->engine, ENGINE_AUTO, "Automatic");
  for (const Engine *const *engine = engines_get_all (); *engine != NULL; engine++)
    gtk_combo_box_text_append (self->engine, (*engine)->name, (*engine)->name);
  gtk_combo_box_text_append (self->engine, ENGINE_NONE, "None");
  gtk_combo_box_set_active_id (GTK_COMBO_BOX (self->engine), ENGINE_AUTO);
  gtk_spin_button_set_range (self->rate, 1, MAX_RATE_HZ);
  gtk_spin_button_set_value (self->rate, self->options.rate_hz);
  process_completion_attach (self->entries[TARGET_PROCESSES]);
  show_summary (self);
}
