#include "sources/perf/accounts.h"

#include <fcntl.h>

#include "proc/cpu-time.h"
#include "proc/proc-text.h"

enum
{
  MAX_REAPED = 256, /* remembered for each parent */
};

static void
account_free (gpointer data)
{
  Account *account = data;

  g_hash_table_unref (account->sample_counts);
  g_array_unref (account->reaped);
  g_free (account);
}

GHashTable *
accounts_new (void)
{
  return g_hash_table_new_full (NULL, NULL, NULL, account_free);
}

Account *
accounts_add (GHashTable *accounts, int32_t pid, Account *parent, int64_t since_ns)
{
  Account *account = g_new (Account, 1);

  *account = (Account){
    .program = { .pid = pid, .is_refused = parent != NULL && parent->program.is_refused },
    .parent = parent,
    .sample_counts = g_hash_table_new (NULL, NULL),
    .reaped = g_array_new (FALSE, FALSE, sizeof (Program)),
    .since_ns = since_ns,
    .exit_ns = INT64_MAX,
  };
  if (parent != NULL)
    parent->has_forked = true;
  g_hash_table_insert (accounts, GINT_TO_POINTER (pid), account);
  return account;
}

static void
hand_to_parent (const Account *account)
{
  Account *parent = account->parent;

  if (parent == NULL)
    return;
  parent->children_covered_ns += account->covered_ns + account->children_covered_ns;
  g_array_append_vals (parent->reaped, account->reaped->data, account->reaped->len);
  g_array_append_val (parent->reaped, account->program);
  if (parent->reaped->len > 2 * MAX_REAPED)
    g_array_remove_range (parent->reaped, 0, parent->reaped->len - MAX_REAPED);
}

static void
skip_gone_ancestors (G_GNUC_UNUSED gpointer pid, gpointer value, G_GNUC_UNUSED gpointer data)
{
  Account *account = value;

  while (account->parent != NULL && account->parent->is_gone)
    account->parent = account->parent->parent;
}

static gboolean
close_if_gone (G_GNUC_UNUSED gpointer pid, gpointer value, G_GNUC_UNUSED gpointer data)
{
  const Account *account = value;

  if (account->is_gone)
    hand_to_parent (account);
  return account->is_gone;
}

void
accounts_close_gone (GHashTable *accounts)
{
  g_hash_table_foreach (accounts, skip_gone_ancestors, NULL);
  g_hash_table_foreach_remove (accounts, close_if_gone, NULL);
}

void
account_poll (Account *account)
{
  ProcText text;
  const int32_t pid = account->program.pid;
  const bool needs_stat = account->has_forked || account->exit_ns != INT64_MAX || account->program.is_refused;

  account->was_polled = true;
  account->has_stat =
      needs_stat && task_stat_parse (proc_text_read (&text, AT_FDCWD, "/proc/%d/stat", pid), &account->stat);
  account->clock_ns = process_read_cpu_ns (pid);
}
