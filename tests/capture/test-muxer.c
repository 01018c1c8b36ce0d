/* The muxer and its GSource, on captures that are spelt out and fed through pipes. */
#include <fcntl.h>
#include <glib-unix.h>
#include <unistd.h>

#include "lib/capture/streams/capture-source.h"
#include "lib/capture/streams/muxer.h"
#include "lib/os/descriptors.h"
#include "lib/os/thread.h"
#include "tests/support/capture.h"
#include "tests/support/foreign.h"

#define JIT_ADDRESS UINT64_C (0xe000000000000001)

enum
{
  PID = 7,
  LONG_MESSAGE_BYTES = 65000,
};

static void
add_mark (Capture *self, int64_t time_ns, const char *message)
{
  capture_begin (self, 10, PID, time_ns);
  capture_put (self, 5, 8);
  capture_put_text (self, "group", 24);
  capture_put_text (self, "name", 40);
  capture_put_text (self, message, 0);
  capture_end (self);
}

/* Its id is always 1. */
static void
add_counter (Capture *self, int32_t pid, const char *name)
{
  capture_begin (self, 8, pid, 1);
  capture_put (self, 1, 2);
  capture_put_text (self, "", 6);
  capture_put_text (self, "group", 32);
  capture_put_text (self, name, 32 + 52);
  capture_put (self, 1, 3);
  capture_put_text (self, "", 9);
  capture_end (self);
}

static void
add_value (Capture *self, int32_t pid, int64_t time_ns, uint64_t value)
{
  capture_begin (self, 9, pid, time_ns);
  capture_put (self, 1, 2);
  capture_put_text (self, "", 6);
  capture_put (self, 1, 4);
  capture_put_text (self, "", 28);
  capture_put (self, value, 8);
  capture_put_text (self, "", 56);
  capture_end (self);
}

static void
add_jit_name (Capture *self, int32_t pid, const char *name)
{
  capture_begin (self, 7, pid, 1);
  capture_put (self, 1, 4);
  capture_put (self, JIT_ADDRESS, 8);
  capture_put_text (self, name, 0);
  capture_end (self);
}

static void
add_jit_sample (Capture *self, int32_t pid, int64_t time_ns)
{
  capture_begin (self, 2, pid, time_ns);
  capture_put (self, 1, 2);
  capture_put_text (self, "", 6);
  capture_put (self, JIT_ADDRESS, 8);
  capture_end (self);
}

static Capture
example (bool is_big, const char *name, uint64_t value)
{
  Capture self = capture_new (is_big);

  add_counter (&self, PID, name);
  add_jit_name (&self, PID, name);
  add_mark (&self, 10, name);
  add_value (&self, PID, 20, value);
  add_jit_sample (&self, PID, 30);
  add_value (&self, PID, 40, value + 1);
  return self;
}

typedef struct
{
  const Capture *captures;
  size_t n_captures;
  size_t step; /* the bytes written at a time */
} Feeding;

static void
run_until_idle (GMainContext *context)
{
  while (g_main_context_iteration (context, FALSE))
    ;
}

/* Gives the descriptor to write to. */
static int
attach_pipe (GMainContext *context, Producer *producer)
{
  int fds[2];

  ck_assert (g_unix_open_pipe (fds, FD_CLOEXEC, NULL) && g_unix_set_fd_nonblocking (fds[0], TRUE, NULL));

  g_autoptr (GSource) source =
      (GSource *) capture_source_new (fds[0], producer_queue_frame, producer_queue_end, producer);

  g_source_attach (source, context);
  return fds[1];
}

/* The captures take turns. A write fails once its stream has been cut off. */
static void
feed_through_pipes (const EventSink *sink, gpointer data)
{
  const Feeding *feeding = data;
  g_autoptr (Muxer) muxer = muxer_new (false);
  g_autoptr (GMainContext) context = g_main_context_new ();
  g_autofree int *fds = g_new (int, feeding->n_captures);
  size_t longest = 0;

  signal (SIGPIPE, SIG_IGN);
  for (size_t i = 0; i < feeding->n_captures; i++)
    {
      fds[i] = attach_pipe (context, muxer_add_producer (muxer, textf ("Stream %zu", i)));
      ck_assert_int_gt (fcntl (fds[i], F_SETPIPE_SZ, 256 << 10), 0);
      longest = MAX (longest, feeding->captures[i].bytes->len);
    }
  for (size_t at = 0; at < longest; at += MIN (feeding->step, longest))
    {
      for (size_t i = 0; i < feeding->n_captures; i++)
        if (at < feeding->captures[i].bytes->len)
          write_all (fds[i], feeding->captures[i].bytes->data + at,
                     MIN (feeding->step, feeding->captures[i].bytes->len - at));
      run_until_idle (context);
      muxer_dispatch (muxer, INT64_MAX, sink);
    }
  for (size_t i = 0; i < feeding->n_captures; i++)
    close (fds[i]);
  run_until_idle (context);
  muxer_dispatch (muxer, INT64_MAX, sink);
}

static const char *
describe (Recording *recording)
{
  g_autoptr (GString) text =
      g_string_new (recording_count_samples (recording, NULL) > 0 ? folded_of (recording, NULL) : "");

  for (size_t i = 0; i < recording_get_n_marks (recording); i++)
    {
      const Mark *mark = recording_get_mark (recording, i);

      g_string_append_printf (text, "mark %.8s/%zu at %d\n", mark->message, strlen (mark->message),
                              (int) mark->start_ns);
    }
  for (CounterId id = 0; id < recording_get_n_counters (recording); id++)
    {
      g_string_append (text, recording_get_counter (recording, id)->name);
      for (size_t i = 0; i < recording_get_n_counter_values (recording); i++)
        if (recording_get_counter_value (recording, i)->counter == id)
          g_string_append_printf (text, " %g", recording_get_counter_value (recording, i)->value);
      g_string_append_c (text, '\n');
    }
  for (size_t i = 0; i < recording_get_n_notes (recording); i++)
    g_string_append_printf (text, "%s\n", recording_get_note (recording, i));
  return textf ("%s", text->str);
}

static const char *
mux (const Capture *captures, size_t n_captures, size_t step)
{
  g_autoptr (Recording) recording =
      recording_from_events (feed_through_pipes, &(Feeding){ captures, n_captures, step });

  return describe (recording);
}

START_TEST (any_chunking_and_either_byte_order_give_the_same)
{
  static const size_t steps[] = { 1, 7, 24, 257, 4096, SIZE_MAX };
  g_autofree char *long_message = g_strnfill (LONG_MESSAGE_BYTES, 'x');

  for (int is_big = 0; is_big < 2; is_big++)
    {
      g_auto (Capture) capture = example (is_big, "one", 100);

      add_mark (&capture, 50, long_message);
      add_mark (&capture, 45, "late");
      for (size_t i = 0; i < G_N_ELEMENTS (steps); i++)
        ck_assert_str_eq (mux (&capture, 1, steps[i]), "pid 7;one 1\n"
                                                       "mark one/3 at 10\n"
                                                       "mark xxxxxxxx/65000 at 50\n"
                                                       "mark late/4 at 45\n"
                                                       "one 100 101\n");
    }
}
END_TEST

START_TEST (two_producers_keep_their_own_counters_and_jit_names)
{
  static const char expected[] = "pid 7;one 1\npid 7;two 1\n"
                                 "mark one/3 at 10\nmark two/3 at 10\n"
                                 "one 100 101\ntwo 200 201\n";
  Capture captures[] = { example (false, "one", 100), example (true, "two", 200) };

  ck_assert_str_eq (mux (captures, 2, 1), expected);
  ck_assert_str_eq (mux (captures, 2, SIZE_MAX), expected);
  capture_clear (&captures[0]);
  capture_clear (&captures[1]);
}
END_TEST

START_TEST (writers_that_share_a_descriptor_are_told_apart_by_pid)
{
  g_auto (Capture) capture = example (false, "one", 100);
  g_auto (Capture) second = capture_new (false);

  add_counter (&second, 8, "two");
  add_jit_name (&second, 8, "two");
  add_value (&second, 8, 50, 200);
  add_value (&second, PID, 60, 102);
  add_jit_sample (&second, 8, 70);
  add_jit_sample (&second, PID, 80);
  g_byte_array_append (capture.bytes, second.bytes->data, second.bytes->len);
  ck_assert_str_eq (mux (&capture, 1, 100),
                    "pid 7;one 2\npid 8;two 1\nmark one/3 at 10\none 100 101 102\ntwo 200\n");
}
END_TEST

START_TEST (a_jit_name_may_follow_its_samples)
{
  g_auto (Capture) capture = capture_new (false);

  add_jit_sample (&capture, PID, 10);
  add_jit_sample (&capture, 8, 20);
  add_jit_name (&capture, 99, "late");
  add_jit_sample (&capture, PID, 30);
  add_jit_sample (&capture, 9, 40);
  ck_assert_str_eq (mux (&capture, 1, 1), "pid 7;late 2\npid 8;late 1\npid 9;late 1\n");
}
END_TEST

START_TEST (a_time_of_zero_is_taken_to_be_the_last_one)
{
  g_auto (Capture) capture = capture_new (false);

  add_mark (&capture, 500, "timed");
  add_mark (&capture, 0, "zero");
  ck_assert_str_eq (mux (&capture, 1, 1), "mark timed/5 at 500\nmark zero/4 at 500\n");
}
END_TEST

START_TEST (a_bad_frame_ends_only_its_producer)
{
  Capture captures[] = { capture_new (false), example (false, "two", 200) };

  add_mark (&captures[0], 5, "kept");
  add_mark (&captures[0], 6, "bad");
  capture_set (&captures[0], captures[0].frame_start, 23, 2);
  add_mark (&captures[0], 7, "after");
  ck_assert_str_eq (mux (captures, 2, SIZE_MAX),
                    "pid 7;two 1\nmark kept/4 at 5\nmark two/3 at 10\ntwo 200 201\n"
                    "Stream 0 was cut off: the frame at byte 360 has an impossible size. What came before is "
                    "kept.\n");

  captures[0].bytes->data[4] = 2;
  assert_contains (mux (captures, 2, 9), "201\nStream 0 was cut off: this is version 2 of");
  captures[0].bytes->data[0] = 0;
  assert_contains (mux (captures, 2, 9), "201\nStream 0 was cut off: it is not a Sysprof capture");
  capture_clear (&captures[0]);
  capture_clear (&captures[1]);
}
END_TEST

START_TEST (a_producer_may_die_anywhere)
{
  g_auto (Capture) capture = capture_new (false);

  add_mark (&capture, 5, "first");
  add_mark (&capture, 6, "second");
  for (guint size = capture.bytes->len - 4; size > 4; size -= 4)
    {
      const char *marks = size >= 360 ? "mark first/5 at 5\n" : "";
      const char *note =
          textf ("Stream 0 was cut off: it ends inside the %s at byte %d. What came before is kept.\n",
                 size < 256 ? "header" : "frame",
                 size < 256   ? 0
                 : size < 360 ? 256
                              : 360);

      g_byte_array_set_size (capture.bytes, size);
      ck_assert_str_eq (mux (&capture, 1, 50), textf ("%s%s", marks, size == 256 || size == 360 ? "" : note));
    }
}
END_TEST

START_TEST (damage_reads_the_same_in_any_chunking)
{
  for (guint32 seed = 0; seed < 150; seed++)
    {
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_auto (Capture) capture = capture_new (false);
      g_auto (Capture) rest = example (seed % 2, "one", 100);

      add_mark (&capture, 5, "sound");
      for (int i = 0; i < 6; i++)
        rest.bytes->data[g_rand_int_range (random, 256, (gint32) rest.bytes->len)] =
            (uint8_t) g_rand_int (random);
      g_byte_array_append (capture.bytes, rest.bytes->data, rest.bytes->len);

      /* A warning overtakes the frames that wait, so the lines are sorted. */
      write_file (textf ("pieces-%u", seed), mux (&capture, 1, (size_t) g_rand_int_range (random, 1, 200)));
      write_file (textf ("whole-%u", seed), mux (&capture, 1, SIZE_MAX));
    }
  shell_output (
      "grep -a '' pieces-* | cut -d- -f2- | sort > a; grep -a '' whole-* | cut -d- -f2- | sort > b; "
      "test -s a && diff a b >&2");
}
END_TEST

static void
count_marks (const Event *event, gpointer data)
{
  *(size_t *) data += event->type == EVENT_MARK;
}

START_TEST (a_fast_producer_cannot_starve_another)
{
  g_autoptr (Muxer) muxer = muxer_new (false);
  g_autoptr (GMainContext) context = g_main_context_new ();
  Producer *fast = muxer_add_producer (muxer, "Fast");
  g_auto (Capture) flood = capture_new (false);
  g_auto (Capture) trickle = capture_new (false);
  size_t n_marks = 0;
  const EventSink sink = { count_marks, &n_marks };

  for (int i = 0; i < 50000; i++)
    add_mark (&flood, 100, "");
  add_mark (&trickle, 10, "");
  ck_assert (g_file_set_contents ("flood", (const char *) flood.bytes->data, flood.bytes->len, NULL));

  g_autoptr (GSource) source = (GSource *) capture_source_new (open ("flood", O_RDONLY), producer_queue_frame,
                                                               producer_queue_end, fast);

  g_source_attach (source, context);
  write_all (attach_pipe (context, muxer_add_producer (muxer, "Slow")), trickle.bytes->data,
             trickle.bytes->len);
  g_main_context_iteration (context, FALSE);
  ck_assert_int_eq (muxer_dispatch (muxer, 10, &sink), 100);
  ck_assert_uint_eq (n_marks, 1);
  ck_assert_uint_le (capture_source_get_n_read ((CaptureSource *) source), 64 << 10);

  run_until_idle (context);
  ck_assert (producer_is_ahead (fast));
  ck_assert_int_eq (muxer_dispatch (muxer, 100, &sink), INT64_MAX);
  ck_assert_uint_eq (n_marks, 50001);
  ck_assert (!producer_is_ahead (fast));
}
END_TEST

static void
feed_after_pause (const EventSink *sink, G_GNUC_UNUSED gpointer data)
{
  g_autoptr (Muxer) muxer = muxer_new (false);
  g_autoptr (SyscapStream) stream =
      syscap_stream_new (producer_queue_frame, muxer_add_producer (muxer, "It"));
  g_auto (Capture) capture = capture_new (false);

  add_mark (&capture, clock_now_ns () - 1, "before");
  muxer_set_sampling (muxer, false);
  add_counter (&capture, PID, "count");
  capture_set (&capture, capture.frame_start + 8, (uint64_t) clock_now_ns (), 8);
  add_value (&capture, PID, clock_now_ns (), 1);

  const int64_t paused_ns = clock_now_ns ();

  add_mark (&capture, paused_ns, "paused");
  wait_until (clock_now_ns () > paused_ns);
  muxer_set_sampling (muxer, true);
  add_value (&capture, PID, clock_now_ns (), 2);
  ck_assert (syscap_stream_feed (stream, capture.bytes->data, capture.bytes->len, NULL));
  muxer_dispatch (muxer, INT64_MAX, sink);
}

START_TEST (a_pause_leaves_out_what_happened_in_it_but_no_definition)
{
  g_autoptr (Recording) recording = recording_from_events (feed_after_pause, NULL);

  ck_assert_uint_eq (recording_get_n_marks (recording), 1);
  assert_contains (describe (recording), "mark before/");
  assert_contains (describe (recording), "\ncount 2\n");
}
END_TEST
