/* The kind `waker`: each wait on the stack that ended it. */
#include "tests/support/sketch.h"
#include "tests/support/testing.h"

enum
{
  APP = 10,
  HELPER = 11,
  DAEMON = 20,
  NONE = -1,
};

#define ALL_WAKERS                                                                                           \
  "[interrupt];timer 200,app;[preempted] 50,app;[unknown waker] 20,app;[waker: sshd] 30,app;main;unlock 40," \
  "app;worker;unlock 1000,daemon;serve;reply 300"

typedef struct
{
  int32_t tid;
  int time_ms, length_ms, count;
  const char *function, *state;
  int32_t waker_pid, waker_tid;
  const char *waker, *waker_outer, *waker_inner;
} Wait;

static void
emit_wait (const EventSink *sink, const Wait *wait)
{
  const EventFrame own[] = { { .name = wait->function }, { .name = wait->tid == APP ? "main" : "worker" } };
  const EventFrame others[] = { { .name = wait->waker_inner }, { .name = wait->waker_outer } };
  const Event waker = {
    .pid = wait->waker_pid,
    .tid = wait->waker_tid > 0 ? wait->waker_tid : PID_UNKNOWN,
    .sample = { .comm = wait->waker,
                .stack = { .frames = others, .n_frames = wait->waker_outer != NULL ? 2 : 1 } },
  };
  const ExtraValue extras[N_WAIT_EXTRAS] = {
    [WAIT_EXTRA_STATE] = { .text = wait->state },
    [WAIT_EXTRA_WAKER_TID] = { wait->waker_tid },
    [WAIT_EXTRA_WAKER] = { .text = wait->waker },
    [WAIT_EXTRA_COUNT] = { wait->count },
    [WAIT_EXTRA_WAKER_STACK] = { .sample = wait->waker_inner != NULL ? &waker : NULL },
  };
  const Event event = {
    .type = EVENT_SAMPLE,
    .pid = APP,
    .tid = wait->tid,
    .time_ns = SKETCH_ORIGIN_NS + wait->time_ms * NS_PER_MS,
    .sample = { &kind_wait_with_waker_stack,
                (uint64_t) (wait->length_ms * NS_PER_MS),
                extras,
                wait->tid == APP ? "app" : "helper",
                { .frames = own, .n_frames = G_N_ELEMENTS (own) } },
  };

  event_emit (sink, &event);
}

/* `data` gives the first wait and the one after the last. */
static void
produce (const EventSink *sink, gpointer data)
{
  static const Wait waits[] = {
    { APP, 0, 200, 1, "nap", WAIT_SLEEPING, NONE, 0, "[interrupt]", NULL, "timer" },
    { APP, 200, 50, 1, "compute", WAIT_PREEMPTED, NONE, NONE, NULL, NULL, NULL },
    { HELPER, 0, 40, 1, "lock", WAIT_SLEEPING, APP, APP, "app", "main", "unlock" },
    { HELPER, 100, 30, 1, "ask", WAIT_SLEEPING, NONE, 99, "sshd", NULL, NULL },
    { HELPER, 150, 20, 1, "ask", WAIT_SLEEPING, NONE, NONE, NULL, NULL, NULL },
    { APP, 300, 500, 0, "lock", WAIT_SLEEPING, NONE, NONE, NULL, NULL, NULL },
    { APP, 800, 500, 1, "lock", WAIT_SLEEPING, APP, HELPER, "helper", "worker", "unlock" },
    { HELPER, 1300, 300, 1, "ask", WAIT_SLEEPING, DAEMON, DAEMON, "daemon", "serve", "reply" },
  };
  const size_t *bounds = data;

  event_emit_fact (sink, FACT_BOOT_ID, "one");
  for (size_t i = bounds[0]; i < MIN (bounds[1], G_N_ELEMENTS (waits)); i++)
    emit_wait (sink, &waits[i]);
}

static void
save (const char *path, size_t first, size_t end)
{
  g_autoptr (Recording) recording = recording_from_events (produce, (size_t[]){ first, end });

  ck_assert (format_save (&format_stashprof, recording, NULL, path, NULL, NULL));
}

/* In milliseconds. */
static const char *
folded (const char *arguments)
{
  return shell_output (
      "stashprof-cli convert %s -o - --to folded | sed 's/000000$//' | LC_ALL=C sort | paste -sd,",
      arguments);
}

START_TEST (every_wait_counts_on_its_waker_or_on_a_marker)
{
  save ("p", 0, SIZE_MAX);
  ck_assert_str_eq (folded ("p -e waker"), ALL_WAKERS);
  ck_assert_str_eq (shell_output ("stashprof-cli report p -e waker --json | jq -c '[.total, (.functions[] | "
                                  "select(.name == \"unlock\" or .name == \"[preempted]\").self)]'"),
                    "[1640000000,1040000000,50000000]");
  assert_contains (run_shell ("stashprof-cli report p --by waker-stack").err, "cannot sum");
}
END_TEST

START_TEST (filters_choose_waits_and_transforms_reshape_wakers)
{
  save ("p", 0, SIZE_MAX);
  ck_assert_str_eq (folded ("p --wakers-of lock"), "app;main;unlock 40,app;worker;unlock 1000");
  ck_assert_str_eq (folded ("p --wakers-of lock --tid 11"), "app;main;unlock 40");
  ck_assert_str_eq (folded ("p --wakers-of lock --wakers-of main"), "app;worker;unlock 1000");
  ck_assert_str_eq (folded ("p -e waker --time 0.4,0.5"), "app;worker;unlock 100");
  ck_assert_str_eq (folded ("p -e waker --where waker=daemon"), "daemon;serve;reply 300");
  ck_assert_str_eq (folded ("p --wakers-of lock --focus worker --hide unlock"), "app;worker 1000");
  assert_contains (run_shell ("stashprof-cli report p -e wait --wakers-of lock").err, "and not wait");
}
END_TEST

START_TEST (wakers_survive_joining_merging_and_extracting)
{
  save ("first", 0, 6);
  save ("second", 6, SIZE_MAX);
  shell_output ("cat first second > joined; stashprof-cli merge first second -o merged.stashprof");
  ck_assert_str_eq (folded ("joined -e waker"), ALL_WAKERS);
  ck_assert_str_eq (folded ("merged.stashprof -e waker"), ALL_WAKERS);

  shell_output ("stashprof-cli convert joined -e waker -o only.stashprof");
  ck_assert_str_eq (folded ("only.stashprof"), ALL_WAKERS);
  shell_output ("stashprof-cli convert joined --focus lock --tid 10 --time 0.4,0.5 -o part.stashprof");
  ck_assert_str_eq (folded ("part.stashprof -e waker"), "app;worker;unlock 100");
}
END_TEST

START_TEST (a_change_of_kind_keeps_the_same_waits)
{
  g_autoptr (Recording) recording = recording_from_events (produce, (size_t[]){ 0, SIZE_MAX });
  g_autoptr (Selection) selection = selection_new ();

  selection_add_transform (selection, TRANSFORM_FOCUS, "lock", ID_NONE);
  selection_set_kind (selection, recording, KIND_WAKER);
  selection_add_transform (selection, TRANSFORM_FOCUS, "unlock", ID_NONE);

  g_autoptr (Profile) wakers = profile_new (recording, selection);

  selection_set_kind (selection, recording, kind_wait.name);

  g_autoptr (Profile) waits = profile_new (recording, selection);

  assert_function (wakers, "unlock", .self = 1040 * NS_PER_MS, .total = 1040 * NS_PER_MS);
  assert_function (waits, "lock", .total = 1040 * NS_PER_MS);
  ck_assert_uint_eq (profile_get_total (waits), 1040 * NS_PER_MS);
}
END_TEST
