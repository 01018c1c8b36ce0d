/* The parser of both dialects, seen through the events that it emits. */
#include <inttypes.h>

#include "lib/formats/ftrace/timer-filter.h"
#include "lib/formats/ftrace/trace-parser.h"
#include "tests/support/testing.h"

#define TIMER ": hrtimer_expire_entry: hrtimer=8ba2fa3e function=perf_swevent_hrtimer now=1\n"
#define INTERRUPT                                                                                            \
  " => hrtimer_interrupt <ffffffff81453850>\n => asm_sysvec_apic_timer_interrupt <ffffffff81000e46>\n"

static const TraceOptions saved = { 0 };
static const TraceOptions live = { .is_live = true, .has_kallsyms = true };

static void
describe_sample (GString *text, const Event *event)
{
  const EventStack *stack = &event->sample.stack;

  g_string_append_printf (text, "%s %d@%d", event->sample.kind->name, event->tid, event->cpu);
  for (uint32_t i = 0; i < stack->n_addresses; i++)
    g_string_append_printf (text, " %s%" PRIx64, i < stack->n_kernel ? "k" : "u", stack->addresses[i]);
  g_string_append (text, stack->end == STACK_CUT_DEPTH ? " cut\n" : "\n");
}

static void
describe (const Event *event, gpointer text)
{
  const char *const reasons[] = { "lost", "incomplete", "unparsed" };

  if (event->type == EVENT_SAMPLE)
    describe_sample (text, event);
  else if (event->type == EVENT_LOST)
    g_string_append_printf (text, "%s %" PRIu64 "\n", reasons[event->lost.reason], event->lost.count);
  else if (event->type == EVENT_FORK)
    g_string_append_printf (text, "fork %d/%d from %d\n", event->pid, event->tid, event->fork.parent_tid);
  else if (event->type == EVENT_EXEC || event->type == EVENT_RENAME)
    g_string_append_printf (text, "%s %d %s\n", event->type == EVENT_EXEC ? "exec" : "rename", event->tid,
                            event->task.name);
  else if (event->type == EVENT_EXIT)
    g_string_append_printf (text, "exit %d\n", event->tid);
}

/* With `random`, the bytes come in pieces of any size, each in memory that ends with it. */
static char *
parse_bytes (const TraceOptions *options, const char *bytes, size_t size, GRand *random)
{
  GString *text = g_string_new (NULL);
  const EventSink sink = { describe, text };
  g_autoptr (TraceParser) parser = trace_parser_new (&sink, options);
  g_autoptr (LineSplitter) splitter = line_splitter_new (trace_parser_add_line, parser);

  for (size_t done = 0, length; done < size; done += length)
    {
      length = random != NULL ? (size_t) g_rand_int_range (random, 1, 200) : size;
      length = MIN (length, size - done);

      g_autofree char *piece = g_memdup2 (bytes + done, length);
      line_splitter_feed (splitter, piece, length);
    }
  line_splitter_finish (splitter);
  trace_parser_finish (parser);
  return g_string_free (text, FALSE);
}

static const char *
parse (const TraceOptions *options, const char *trace)
{
  g_autofree char *events = parse_bytes (options, trace, strlen (trace), NULL);

  return textf ("%s", events);
}

static const char interleaved_raw[] = "325 1 2408825610 # 0 0 325\n"
                                      "7 100000 2408825611 # 0 0 7\n"
                                      "325 1 2408828201 # 1 -2144887368 0\n"
                                      "7 100000 2408825612 # 2 140152436179386 0\n"
                                      "325 1 2408833043 # 2 4198836 0\n"
                                      "7 100000 2408825613 # 2 -10485760 140736685931680\n"
                                      "7 100000 2408825614 # 3 7 1\n"
                                      "325 1 2408833893 # 3 325 1\n";

START_TEST (raw_samples_are_put_together_per_cpu)
{
  ck_assert_str_eq (parse (&saved, interleaved_raw), "cpu 7@100000 u7f77c82c41ba uffffffffff600000\n"
                                                     "cpu 325@1 kffffffff80279db8 u4011b4\n");
}
END_TEST

START_TEST (addresses_of_32_bit_kernels_lose_their_sign)
{
  ck_assert_str_eq (parse (&saved, "3 0 1 # 0 0 3\n3 0 1 # 1 -1056964608 0\n3 0 1 # 3 3 1\n"
                                   "4 0 1 # 0 0 4\n4 0 1 # 1 -2130706432 0\n4 0 1 # 2 2013265920 0\n"
                                   "4 0 1 # 2 -1218971732 -1219231016\n4 0 1 # 3 4 2\n"),
                    "cpu 3@0 kc1000000\ncpu 4@0 k81000000 u78000000 ub757f7ac\n");
}
END_TEST

START_TEST (broken_raw_samples_are_never_glued)
{
  const char *const broken[] = {
    "5 0 1 # 2 16 0\n5 0 1 # 3 5 0\n",                                  /* no begin */
    "5 0 1 # 0 0 5\n5 0 1 # 2 16 0\n",                                  /* no end */
    "5 0 1 # 0 0 5\n5 0 1 # 2 16 0\n5 0 1 # 3 5 3\n",                   /* another depth */
    "5 0 1 # 0 0 5\n6 0 1 # 2 16 0\n6 0 1 # 3 6 0\n",                   /* another thread */
    "5 0 1 # 0 0 5\n5 0 1 # 2 16 0\n5 0 1 # 1 -16 0\n5 0 1 # 3 5 1\n",  /* kernel under user */
    "5 0 1 # 0 0 5\n5 0 1 # 2 16 0\n5 0 1 # -1 -1 -1\n5 0 1 # 3 5 0\n", /* shallow overflow */
    "5 0 1 # 0 0 5\n5 0 1 # 3 5 0\n",                                   /* no frame */
  };

  for (size_t i = 0; i < G_N_ELEMENTS (broken); i++)
    ck_assert_str_eq (parse (&saved, textf ("%s9 0 2 # 0 0 9\n9 0 2 # 2 32 0\n9 0 2 # 3 9 0\n", broken[i])),
                      "incomplete 1\ncpu 9@0 u20\n");
  ck_assert_str_eq (parse (&saved, "5 0 1 # 0 0 5\nCPU:0 [LOST 12 EVENTS]\n5 0 1 # 2 16 0\n5 0 1 # 3 5 0\n"),
                    "lost 12\nincomplete 1\n");
}
END_TEST

START_TEST (foreign_lines_are_counted_and_spoil_nothing)
{
  const char trace[] = "5 0 1 # 0 0 5\0\0"
                       "5 0 1 # -1 0 0\n"
                       "35 0 11062749455 # 0 hello\n"
                       "5 0 1 # -2130211041 -2130367531 -2130364417\n"
                       "437 1 0 303 0 3904006757 # 0 0 303\n"
                       "5 0 1 # 2 99999999999999999999 0\n"
                       "5 0 1 # 2 16 0\r\n\n"
                       "  5 0 1 # 3 5 0 ";
  g_autofree char *events = parse_bytes (&saved, trace, sizeof trace - 1, NULL);

  ck_assert_str_eq (events, "cpu 5@0 u10\nunparsed 5\n");
}
END_TEST

/* A fork on CPU 0 is interrupted before its stack is recorded, while CPU 1 takes a sample too. */
static const char interleaved_stacks[] =
    "              sh-10      [000] .....     1.000001: task_newtask: pid=11 comm=sh clone_flags=4100 "
    "oom_score_adj=0\n"
    "              sh-10      [000] d.h..     1.000002" TIMER
    "   a-1 [0] 1: x -20      [001] d.h1.     1.000003" TIMER
    "              sh-10      [000] d.h..     1.000004: <stack trace>\n" INTERRUPT
    " => copy_process <ffffffff8136fff7>\n"
    "   a-1 [0] 1: x -20      [001] d.h1.     1.000005: <stack trace>\n" INTERRUPT
    "              sh-10      [000] d.h..     1.000006: <user stack trace>\n"
    " =>  <00007fc074103af8>\n"
    "              sh-10      [000] .....     1.000007: <stack trace>\n"
    " => copy_process <ffffffff8136fff7>\n"
    "              sh-10      [000] .....     1.000008: <user stack trace>\n"
    " =>  <00007fc074103af8>\n"
    "   a-1 [0] 1: x -20      [001] d.h1.     1.000009: <user stack trace>\n"
    " =>  <0000000000401000>\n"
    " =>  <0000000000402000>\n";

START_TEST (stack_traces_join_their_event_per_cpu_and_context)
{
  ck_assert_str_eq (
      parse (&live, interleaved_stacks),
      "cpu 10@0 kffffffff8136fff7 u7fc074103af8\nfork 11/11 from 10\ncpu 20@1 u401000 u402000\n");
}
END_TEST

static const char *
timer_sample (int tid, const char *user_frames)
{
  const char *head = textf ("<...>-%d (-------) [002] d.h. 5.1", tid);

  return textf ("%s" TIMER "%s: <stack trace>\n" INTERRUPT "%s: <user stack trace>\n%s", head, head, head,
                user_frames);
}

START_TEST (eight_user_frames_are_a_cut_stack_and_idle_is_no_work)
{
  const char *seven = " => <1>\n => <2>\n => <3>\n => <4>\n => <5>\n => <6>\n => <7>\n";

  ck_assert_str_eq (parse (&live, timer_sample (4, seven)), "cpu 4@2 u1 u2 u3 u4 u5 u6 u7\n");
  ck_assert_str_eq (parse (&live, timer_sample (4, textf ("%s => <8>\n", seven))),
                    "cpu 4@2 u1 u2 u3 u4 u5 u6 u7 u8 cut\n");
  ck_assert_str_eq (parse (&live, timer_sample (0, "")), "");
}
END_TEST

START_TEST (a_loss_separates_the_halves_around_it)
{
  const char *whole = timer_sample (4, " => <1>\n");
  const char *trace = textf ("%s"
                             "x-4 [002] d.h. 5.2" TIMER "x-4 [002] d.h. 5.2: <stack trace>\n" INTERRUPT
                             "CPU:2 [LOST 2663 EVENTS]\n"
                             "x-4 [002] d.h. 6.2: <user stack trace>\n => <2>\n%s",
                             whole, whole);

  ck_assert_str_eq (parse (&saved, trace), "cpu 4@2 u1\nincomplete 1\nlost 2663\nincomplete 1\ncpu 4@2 u1\n");
  ck_assert_str_eq (parse (&saved, textf ("%sx-5 [002] d.h. garbled\n => <2>\n", whole)),
                    "unparsed 1\nincomplete 1\n");
}
END_TEST

START_TEST (task_events_tell_threads_from_processes)
{
  const char *trace =
      "x-10 [0] .... 1.0: task_newtask: pid=11 comm=a clone_flags=0 clone_flags=3d0f00 oom_score_adj=0\n"
      "x-10 [0] .... 1.1: task_rename: pid=11 oldcomm=a newcomm=worker 0 oom_score_adj=0\n"
      "x-10 [0] .... 1.2: task_rename: oldcomm=a newcomm=sleep oom_score_adj=0\n"
      "x-10 [0] .... 1.2: <stack trace>\n => __set_task_comm\n => begin_new_exec\n"
      "x-10 [0] .... 1.3: sched_process_exec: filename=/a b/sleep pid=10 old_pid=10\n"
      "x-10 [0] .... 1.4: sched_process_exit: comm=sleep pid=10 prio=120\n";

  ck_assert_str_eq (parse (&live, trace), "fork -1/11 from 10\nrename 11 worker 0\nexec 10 sleep\nexit 10\n");
}
END_TEST

START_TEST (chunking_changes_nothing_even_in_damaged_text)
{
  const char alphabet[] = "\n\0 -#:<>[]()=+.0123456789fx";
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  const char *text =
      textf ("%s%s# entries-in-buffer/entries-written: 1/9\nx-1 0d.h. 3us+: f+0x1/0x2 [m] <-g\n"
             "x-1 [0] 2.1: a <= b <c0> <= 0\nx-1 [0] 2.1: /a[+0x1] <- ??\n",
             interleaved_raw, interleaved_stacks);
  size_t size = strlen (text);

  for (int round = 0; round < 4000; round++)
    {
      const TraceOptions *options = round % 2 ? &live : &saved;
      g_autofree char *damaged = g_strdup (text);

      for (int i = 0; i < round % 40; i++)
        damaged[g_rand_int_range (random, 0, (gint32) size)] =
            alphabet[g_rand_int_range (random, 0, sizeof alphabet)];

      g_autofree char *at_once = parse_bytes (options, damaged, size, NULL);
      g_autofree char *in_pieces = parse_bytes (options, damaged, size, random);
      ck_assert_str_eq (in_pieces, at_once);
    }
}
END_TEST

/* How many samples 1000 Hz gives beside another profiler's timer, as a share of the right number. The target
 * runs for turns of about `turn_us`, and firings between those are not seen. */
static double
count_beside_timer (int64_t other_period_us, int32_t turn_us)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (3);
  TimerFilter *filter = timer_filter_new (1000000);
  int64_t due_us = 0;
  int64_t switch_us = turn_us;
  bool is_seen = true;
  int n_ours = 0;
  int count = 0;

  for (int64_t us = 0; n_ours < (turn_us > 0 ? 10000 : 1000); us++)
    {
      int64_t time_ns = NS_PER_SECOND + us * 1000;

      if (turn_us > 0 && us == switch_us)
        {
          is_seen = !is_seen;
          switch_us += g_rand_int_range (random, 1, 2 * turn_us);
        }
      if (is_seen && other_period_us > 0 && us % other_period_us == 0)
        count += timer_filter_accepts (filter, 2, 0, time_ns);
      if (us % 1000 == 100)
        due_us = us + (g_rand_int_range (random, 0, 20) == 0 ? g_rand_int_range (random, 0, 890) : 0);
      if (is_seen && us == due_us && us > 0)
        {
          count += timer_filter_accepts (filter, 1, 0, time_ns);
          n_ours++;
        }
    }
  timer_filter_free (filter);
  return (double) count / n_ours;
}

START_TEST (other_profilers_timers_add_no_samples)
{
  static const int64_t periods_us[] = { 100, 250, 500, 700, 950, 1000, 1003, 1045, 2000, 10101 };
  static const int32_t turns_us[] = { 0, 300, 3000 };

  for (size_t i = 0; i < G_N_ELEMENTS (turns_us); i++)
    {
      ck_assert_double_eq (count_beside_timer (0, turns_us[i]), 1);
      for (size_t j = 0; j < G_N_ELEMENTS (periods_us); j++)
        {
          const double share = count_beside_timer (periods_us[j], turns_us[i]);

          ck_assert_msg (ABS (share - 1) < 0.02, "%.3f beside %d us, in turns of %d us", share,
                         (int) periods_us[j], turns_us[i]);
        }
    }
}
END_TEST
