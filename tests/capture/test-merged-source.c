/* The time order of an engine's events and its feeds'. */
#include "lib/capture/merged-source.h"
#include "lib/os/task-stat.h"
#include "lib/os/thread.h"
#include "tests/support/testing.h"

/* Each emits a mark for every time in a list that ends with 0. */
typedef struct
{
  union
  {
    Source source;
    Feed feed;
  };
  const char *name;
  const int64_t *times_ns;
} Producer;

static int64_t
emit_until (Producer *self, int64_t until_ns, const EventSink *sink)
{
  for (; *self->times_ns != 0 && *self->times_ns <= until_ns; self->times_ns++)
    {
      Event event = event_init (EVENT_MARK);

      event.time_ns = *self->times_ns;
      event.mark.name = self->name;
      event_emit (sink, &event);
    }
  return *self->times_ns != 0 ? *self->times_ns : INT64_MAX;
}

static int64_t
dispatch_feed (Feed *feed, int64_t until_ns, const EventSink *sink)
{
  return emit_until ((Producer *) feed, until_ns, sink);
}

static void
dispatch_engine (Source *source, G_GNUC_UNUSED bool flush, const EventSink *sink)
{
  emit_until ((Producer *) source, INT64_MAX, sink);
}

static bool
do_nothing (G_GNUC_UNUSED Source *source, G_GNUC_UNUSED GError **error)
{
  return true;
}

static const SourceClass engine_class = { .drain = do_nothing,
                                          .dispatch = dispatch_engine,
                                          .close = do_nothing };

static Source *
merged_source_of (Producer *engine, const int64_t *a_ns, const int64_t *b_ns)
{
  static const FeedClass class = { .dispatch = dispatch_feed };
  GPtrArray *feeds = g_ptr_array_new_with_free_func (g_free);

  g_ptr_array_add (feeds, g_memdup2 (&(Producer){ .feed = { &class }, "a", a_ns }, sizeof (Producer)));
  g_ptr_array_add (feeds, g_memdup2 (&(Producer){ .feed = { &class }, "b", b_ns }, sizeof (Producer)));
  return merged_source_new (engine != NULL ? &engine->source : NULL, feeds);
}

static void
append_name (const Event *event, gpointer data)
{
  g_string_append (data, event->mark.name);
}

static const char *
drain_and_dispatch (Source *merged, bool flush)
{
  g_autoptr (GString) names = g_string_new (NULL);

  ck_assert (merged->class->drain (merged, NULL));
  merged->class->dispatch (merged, flush, &(EventSink){ append_name, names });
  return textf ("%s", names->str);
}

START_TEST (feeds_fall_between_the_engines_events)
{
  Producer engine = { .source = { &engine_class }, "E", (const int64_t[]){ 20, 50, 60, 0 } };
  Source *merged =
      merged_source_of (&engine, (const int64_t[]){ 10, 30, 45, 80, 0 }, (const int64_t[]){ 40, 70, 90, 0 });

  ck_assert_str_eq (drain_and_dispatch (merged, false), "aEabaEEbab");
  merged->class->close (merged, NULL);
}
END_TEST

START_TEST (what_is_newer_than_the_drain_waits_for_a_flush)
{
  const int64_t later_ns = clock_now_ns () + 3600 * NS_PER_SECOND;
  Source *merged =
      merged_source_of (NULL, (const int64_t[]){ 10, later_ns + 1, 0 }, (const int64_t[]){ later_ns, 0 });

  ck_assert_str_eq (drain_and_dispatch (merged, false), "a");
  ck_assert_str_eq (drain_and_dispatch (merged, true), "ba");
  merged->class->close (merged, NULL);
}
END_TEST

START_TEST (an_engine_on_another_clock_releases_no_feed)
{
  const int64_t later_ns = clock_now_ns () + 3600 * NS_PER_SECOND;
  Producer engine = { .source = { &engine_class, .has_own_clock = true },
                      "E",
                      (const int64_t[]){ later_ns + 1, 0 } };
  Source *merged = merged_source_of (&engine, (const int64_t[]){ later_ns, 0 }, (const int64_t[]){ 10, 0 });

  ck_assert_str_eq (drain_and_dispatch (merged, false), "Eb");
  merged->class->close (merged, NULL);
}
END_TEST

static atomic_bool is_draining_feed;
static atomic_bool is_dispatching;

static bool
main_thread_is_blocked (void)
{
  g_autofree char *text = NULL;
  TaskStat stat;

  ck_assert (g_file_get_contents ("/proc/self/stat", &text, NULL, NULL) && task_stat_parse (text, &stat));
  return stat.state == 'S';
}

/* Has an event only once the main thread waits: for this drain if all is well, or else after its dispatch. */
static void
drain_slowly (Feed *feed)
{
  static const int64_t times_ns[] = { 10, 0 };

  is_draining_feed = true;
  wait_until (is_dispatching && main_thread_is_blocked ());
  ((Producer *) feed)->times_ns = times_ns;
}

static void
drain (gpointer merged)
{
  ((Source *) merged)->class->drain (merged, NULL);
}

START_TEST (the_engines_events_wait_for_the_rest_of_their_drain)
{
  static const FeedClass class = { .drain = drain_slowly, .dispatch = dispatch_feed };
  Producer engine = { .source = { &engine_class }, "E", (const int64_t[]){ 20, 0 } };
  Producer feed = { .feed = { &class }, "a", (const int64_t[]){ 0 } };
  GPtrArray *feeds = g_ptr_array_new ();
  g_autoptr (GString) names = g_string_new (NULL);
  Source *merged;
  Worker *drainer;

  g_ptr_array_add (feeds, &feed);
  merged = merged_source_new (&engine.source, feeds);
  drainer = worker_start ("drainer", drain, merged, NULL);
  wait_until (is_draining_feed);
  is_dispatching = true;
  merged->class->dispatch (merged, false, &(EventSink){ append_name, names });
  worker_join (drainer);
  ck_assert_str_eq (names->str, "aE");
  merged->class->close (merged, NULL);
}
END_TEST
