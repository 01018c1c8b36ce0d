#include "ui/process-completion.h"

#include <string.h>

#include "lib/os/proc-dir.h"
#include "lib/util/text.h"
#include "ui/session/background.h"

enum
{
  MAX_LINE_CHARS = 60,
};

typedef struct
{
  GtkListStore *store;
  GPtrArray *lines; /* "PID  COMMAND" */
} Job;

/* NULL for a kernel thread, for a process that has ended, and for a name in /proc that is no pid. */
static char *
describe_process (const ProcDir *proc, const char *pid)
{
  guint64 number;
  g_autofree char *words = g_ascii_string_to_unsigned (pid, 10, 1, INT32_MAX, &number, NULL)
                               ? proc_dir_read_command_line (proc, (int32_t) number)
                               : NULL;

  if (words == NULL || words[0] == '\0')
    return NULL;

  g_autofree char *cleaned = text_clean (words);
  g_autofree char *command = text_shorten (cleaned != NULL ? cleaned : words, MAX_LINE_CHARS);

  return g_strconcat (pid, "  ", command, NULL);
}

/* Runs on a worker thread, because reading a command line can block on the process's memory lock. */
static void
job_work (gpointer data)
{
  const Job *job = data;
  g_autoptr (ProcDir) proc = proc_dir_new ("/proc");
  g_autoptr (GDir) directory = g_dir_open ("/proc", 0, NULL);

  for (const char *name; directory != NULL && (name = g_dir_read_name (directory)) != NULL;)
    {
      char *line = describe_process (proc, name);

      if (line != NULL)
        g_ptr_array_add (job->lines, line);
    }
}

static void
job_done (gpointer data)
{
  const Job *job = data;

  gtk_list_store_clear (job->store);
  for (guint i = 0; i < job->lines->len; i++)
    gtk_list_store_insert_with_values (job->store, NULL, 0, 0, job->lines->pdata[i], -1);
}

static void
job_free (gpointer data)
{
  Job *job = data;

  g_object_unref (job->store);
  g_ptr_array_unref (job->lines);
  g_free (job);
}

static void
list_processes (GtkEntry *entry, Background *background)
{
  static const JobClass class = { job_work, job_done, job_free };
  Job *job = g_new (Job, 1);

  job->store =
      g_object_ref (GTK_LIST_STORE (gtk_entry_completion_get_model (gtk_entry_get_completion (entry))));
  job->lines = g_ptr_array_new_with_free_func (g_free);
  background_run_latest (background, &class, job);
}

/* The last item of a comma-separated list, which is the one being typed. */
static const char *
find_last_item (const char *text)
{
  const char *comma = strrchr (text, ',');
  const char *item = comma != NULL ? comma + 1 : text;

  return item + strspn (item, " ");
}

static gboolean
matches (GtkEntryCompletion *completion, const char *typed, GtkTreeIter *iter, G_GNUC_UNUSED gpointer data)
{
  const char *item = find_last_item (typed);
  g_autofree char *line = NULL;

  /* Offer no completions for a number: it is already a pid, and the popup would cover the form. */
  gtk_tree_model_get (gtk_entry_completion_get_model (completion), iter, 0, &line, -1);
  return item[strspn (item, "0123456789 ")] != '\0' && line != NULL && strcasestr (line, item) != NULL;
}

static gboolean
on_match_selected (GtkEntry *entry, GtkTreeModel *model, GtkTreeIter *iter)
{
  const char *typed = gtk_entry_get_text (entry);
  g_autofree char *line = NULL;

  gtk_tree_model_get (model, iter, 0, &line, -1);

  g_autofree char *text = g_strdup_printf ("%.*s%.*s", (int) (find_last_item (typed) - typed), typed,
                                           (int) strcspn (line, " "), line);

  gtk_entry_set_text (entry, text);
  gtk_editable_set_position (GTK_EDITABLE (entry), -1);
  return true;
}

void
process_completion_attach (GtkEntry *entry)
{
  g_autoptr (GtkListStore) store = gtk_list_store_new (1, G_TYPE_STRING);
  g_autoptr (GtkEntryCompletion) completion = gtk_entry_completion_new ();

  gtk_entry_completion_set_model (completion, GTK_TREE_MODEL (store));
  gtk_entry_completion_set_text_column (completion, 0);
  gtk_entry_completion_set_popup_set_width (completion, false);
  gtk_entry_completion_set_match_func (completion, matches, NULL, NULL);
  gtk_entry_set_completion (entry, completion);
  g_signal_connect_swapped (completion, "match-selected", G_CALLBACK (on_match_selected), entry);
  g_signal_connect_data (entry, "map", G_CALLBACK (list_processes), background_new (),
                         (GClosureNotify) (GCallback) background_free, 0);
}
