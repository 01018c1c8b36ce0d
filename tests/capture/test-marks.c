/* The marks header, in programs that are recorded and in programs that are not. */
#include "tests/support/tracing.h"

#include "preload/records.h"

/* Programs that are already built rely on these. */
START_TEST (the_layout_of_version_1_stays)
{
  ck_assert_uint_eq (offsetof (StashprofBuffer_, wanted), 16);
  ck_assert_uint_eq (offsetof (StashprofBuffer_, head), 64);
  ck_assert_uint_eq (offsetof (StashprofBuffer_, buckets), 192);
  ck_assert_uint_eq (offsetof (StashprofBuffer_, is_held), 590016);
  ck_assert_uint_eq (offsetof (StashprofBuffer_, slots), 852160);
  ck_assert_uint_eq (sizeof (StashprofBuffer_), 9240768);
  ck_assert_uint_eq (offsetof (StashprofMarkRecord_, text), 40);
  ck_assert_uint_eq (stashprof_stamp_ (0), 0xb5e7c39a);
}
END_TEST

START_TEST (a_thousand_marks_arrive_as_a_thousand)
{
  g_autoptr (Recording) recording = NULL;
  const Mark *nap;
  int n_values = 0;

  require_private_mounts ();
  ck_assert_str_eq (shell_output ("env -u LD_PRELOAD stashprof-cli record -o p -- sh -c 'marks 1000'"),
                    "1 0");
  recording = recording_from_file ("p", NULL);
  ck_assert_uint_eq (recording_get_n_marks (recording), 1001);
  nap = recording_get_mark (recording, 0);
  ck_assert_str_eq (nap->name, "nap");
  ck_assert_int_ge (nap->duration_ns, 20000000);
  ck_assert_uint_eq (strlen (nap->message), 1023);
  for (size_t i = 0; i < 1000; i++)
    {
      const Mark *mark = recording_get_mark (recording, i + 1);

      ck_assert_str_eq (textf ("%s %s %s", mark->group, mark->name, mark->message),
                        textf ("test tick %zu", i));
      ck_assert_int_eq (mark->duration_ns, 0);
      ck_assert_int_eq (mark->tid, nap->pid);
      ck_assert_int_ge (mark->start_ns, nap->start_ns + nap->duration_ns);
    }
  for (size_t i = 0; i < recording_get_n_counter_values (recording); i++)
    {
      const CounterValue *value = recording_get_counter_value (recording, i);

      if (g_str_equal (recording_get_counter (recording, value->counter)->name, "level"))
        ck_assert_double_eq (value->value, n_values++ == 0 ? 1.5 : -2);
    }
  ck_assert_int_eq (n_values, 2);
}
END_TEST

START_TEST (without_a_recorder_nothing_happens)
{
  ck_assert_str_eq (shell_output ("env -u LD_PRELOAD marks 10"), "0 0");
  ck_assert_str_eq (shell_output ("stashprof-cli record -e alloc -- sh -c 'env -u LD_PRELOAD "
                                  "STASHPROF_BUFFER_1=${STASHPROF_BUFFER_1%%:*}:1 marks 10'"),
                    "0 0");
}
END_TEST

START_TEST (the_header_builds_alone_in_strict_c_and_cxx_and_statically)
{
  static const char *const compilers[] = { "cc -std=c99 -D_POSIX_C_SOURCE=200809L -static",
                                           "c++ -x c++ -std=c++11" };

  require_program ("c++");
  write_file ("other.c", "#include <stashprof-marks.h>\nextern int unused;\n");
  shell_output ("mkdir preload && cp %s preload", source_path ("preload/stashprof-marks.h"));
  for (size_t i = 0; i < G_N_ELEMENTS (compilers); i++)
    {
      g_autoptr (Recording) recording = NULL;

      shell_output ("%s -O2 -pedantic -Wall -Wextra -Wconversion -Wshadow -Werror -I. -Ipreload %s other.c "
                    "-o program && "
                    "stashprof-cli record -e alloc -o p -- ./program 5",
                    compilers[i], source_path ("tests/workloads/marks.c"));
      recording = recording_from_file ("p", NULL);
      ck_assert_uint_eq (recording_get_n_marks (recording), 6 + i);
    }
}
END_TEST

START_TEST (a_full_buffer_drops_marks_and_counts_them)
{
  const GPid pid = start_stalled ("stashprof-cli record -e alloc -o p", "exec marks 200000 resume-parent");
  g_autoptr (Recording) recording = NULL;
  uint64_t n_lost;

  ck_assert_int_eq (signal_and_wait (pid, 0), 0);
  recording = recording_from_file ("p", NULL);
  n_lost = recording_sum_losses (recording, LOSS_LOST).count;
  ck_assert_uint_gt (n_lost, 0);
  ck_assert_uint_eq (recording_get_n_marks (recording) + n_lost, 200001);
  ck_assert (has_note (recording, "some were dropped"));
}
END_TEST

START_TEST (names_beyond_the_string_table_still_arrive)
{
  g_autoptr (Recording) recording = NULL;

  shell_output ("stashprof-cli record -e alloc -o p -- marks %d many-names", 2 * STASHPROF_N_BUCKETS_);
  recording = recording_from_file ("p", NULL);
  ck_assert_uint_eq (recording_get_n_marks (recording), 2 * STASHPROF_N_BUCKETS_ + 1);
  for (size_t i = 1; i < recording_get_n_marks (recording); i++)
    if (!g_str_equal (recording_get_mark (recording, i)->name, recording_get_mark (recording, i)->message))
      ck_abort_msg ("mark %zu is called %s", i, recording_get_mark (recording, i)->name);
}
END_TEST
