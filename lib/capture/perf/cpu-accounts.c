#include "lib/capture/perf/cpu-accounts.h"

#include <fcntl.h>

#include "lib/os/cpu-time.h"
#include "lib/os/proc-text.h"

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
  parent->handed_ns += account->covered_ns + account->children_covered_ns;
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

/* The children's time credited to the account, minus the kernel's figure for the children that it reaped. */
static int64_t
get_surplus_ns (const Account *account, int64_t tick_ns)
{
  return account->was_polled && account->has_stat
             ? account->children_covered_ns - account->stat.children_ticks * tick_ns
             : 0;
}

/* No event reports who reaps an orphan. If a subreaper in the target did, its children's time has risen. */
static void
pass_surplus_up (Account *account, int64_t tick_ns, int64_t rounding_ns)
{
  for (Account *ancestor = account->parent;
       ancestor != NULL && get_surplus_ns (account, tick_ns) > rounding_ns; ancestor = ancestor->parent)
    {
      const int64_t adopted_ns =
          MIN (get_surplus_ns (account, tick_ns) - rounding_ns, -get_surplus_ns (ancestor, tick_ns));

      if (adopted_ns <= 0)
        continue;
      account->children_covered_ns -= adopted_ns;
      ancestor->children_covered_ns += adopted_ns;
      if (ancestor->reaped->len == 0)
        g_array_append_vals (ancestor->reaped, account->reaped->data, account->reaped->len);
    }
}

void
accounts_settle_unreaped (GHashTable *accounts, int64_t tick_ns)
{
  const int64_t rounding_ns = 2 * tick_ns; /* user and system time are each rounded to ticks */
  GHashTableIter iter;
  gpointer value;

  for (g_hash_table_iter_init (&iter, accounts); g_hash_table_iter_next (&iter, NULL, &value);)
    {
      Account *account = value;

      pass_surplus_up (account, tick_ns, rounding_ns);

      /* Keep time just credited, which may have been reaped after the poll, and allow for a subreaper's
       * rounding. The remaining surplus was reaped outside the target, or not at all. */
      account->children_covered_ns -=
          MAX (get_surplus_ns (account, tick_ns) - account->handed_ns - 2 * rounding_ns, 0);
      account->handed_ns = 0;
    }
}

void
account_poll (Account *account, bool reads_proc)
{
  ProcText text;
  const int32_t pid = account->program.pid;
  const bool needs_stat = account->has_forked || account->exit_ns != INT64_MAX || account->program.is_refused;

  account->was_polled = true;
  account->has_stat =
      reads_proc && needs_stat &&
      task_stat_parse (proc_text_read (&text, AT_FDCWD, "/proc/%d/stat", pid), &account->stat);
  account->clock_ns = process_read_cpu_ns (pid);
}
