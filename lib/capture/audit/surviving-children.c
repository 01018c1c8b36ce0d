/* The feed that reports the descendants still running when the target's exit ended the recording. */
#include <fcntl.h>

#include "lib/capture/feed.h"
#include "lib/os/proc-text.h"
#include "lib/os/task-stat.h"

enum
{
  MAX_NAMED = 5,
};

typedef struct
{
  Feed feed;
  GArray *targets;
  GHashTable *descendants; /* their pids */
} Survivors;

static void
survivors_aim (Feed *feed, const FeedAim *aim)
{
  if (aim->proc_dir == NULL && proc_has_our_pids ())
    g_array_append_vals (((Survivors *) feed)->targets, aim->options->pids, (guint) aim->options->n_pids);
}

/* An engine reports only forks within the target. */
static void
survivors_observe (Feed *feed, const Event *event)
{
  const Survivors *self = (Survivors *) feed;

  if (event->type == EVENT_FORK && event->pid == event->tid && self->targets->len > 0)
    g_hash_table_add (self->descendants, GINT_TO_POINTER (event->pid));
  else if (event->type == EVENT_EXIT)
    g_hash_table_remove (self->descendants, GINT_TO_POINTER (event->tid));
}

static bool
is_running (int32_t pid, TaskStat *stat)
{
  ProcText text;

  return task_stat_parse (proc_text_read (&text, AT_FDCWD, "/proc/%d/stat", pid), stat) &&
         (!stat->is_exiting || stat->n_threads > 1);
}

static void
survivors_finish (Feed *feed, const EventSink *sink)
{
  const Survivors *self = (Survivors *) feed;
  g_autoptr (GString) names = g_string_new (NULL);
  uint64_t n_running = 0;
  GHashTableIter iter;
  gpointer pid;
  TaskStat stat;

  for (guint i = 0; i < self->targets->len; i++)
    if (is_running (g_array_index (self->targets, int32_t, i), &stat))
      return;
  for (g_hash_table_iter_init (&iter, self->descendants); g_hash_table_iter_next (&iter, &pid, NULL);)
    if (is_running (GPOINTER_TO_INT (pid), &stat) && n_running++ < MAX_NAMED)
      g_string_append_printf (names, "%s%s (%d)", names->len > 0 ? ", " : "", stat.name,
                              GPOINTER_TO_INT (pid));
  if (n_running == 0)
    return;
  event_emit_loss (sink, LOSS_OUTLIVED, CPU_UNKNOWN, TIME_UNKNOWN, n_running, 0);
  event_emit_note (sink, "The recording ended with its target, while these still ran: %s%s.", names->str,
                   n_running > MAX_NAMED ? " and more" : "");
}

static void
survivors_free (Feed *feed)
{
  Survivors *self = (Survivors *) feed;

  g_array_unref (self->targets);
  g_hash_table_unref (self->descendants);
  g_free (self);
}

static bool
survivors_open (G_GNUC_UNUSED const FeedSetup *setup, Feed **feed, G_GNUC_UNUSED GError **error)
{
  static const FeedClass class = {
    .aim = survivors_aim,
    .observe = survivors_observe,
    .finish = survivors_finish,
    .free = survivors_free,
  };
  Survivors *self = g_new (Survivors, 1);

  *self =
      (Survivors){ { &class }, g_array_new (FALSE, FALSE, sizeof (int32_t)), g_hash_table_new (NULL, NULL) };
  *feed = &self->feed;
  return true;
}

const FeedType feed_survivors = { .open = survivors_open };
