/* Text on a pipe shows as it arrives, and ends up as it would from a file. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/os/descriptors.h"
#include "lib/os/thread.h"
#include "tests/support/foreign.h"
#include "tests/support/tracing.h"

#define RAW_SAMPLE "7 0 10 # 0 0 7\n7 0 11 # 1 -2147483640 0\n7 0 12 # 3 7 1\n"
#define BOARD_START                                                                                          \
  "#: stashprof-board 1\n#: fact hostname board\n#: fact kernel 2.6.28\n"                                    \
  "#: symbol ffffffff80000000 T schedule\n#: program 7 /bin/sh -c x\n"                                       \
  "#: map 7 00400000-00500000 r-xp 00000000 08:01 12 /bin/sh\n#: thread 7 7 my shell\n"

static void
open_fifo (gpointer reader)
{
  assert_succeeds (file_reader_open (reader, "fifo", NULL, &error));
}

static const char *
fold_now (FileReader *reader)
{
  g_autoptr (Recording) recording = file_reader_get_recording (reader);

  return recording_count_samples (recording, NULL) > 0 ? folded_of (recording, NULL) : "";
}

static bool
is_drained (int fd)
{
  int n_unread;

  return ioctl (fd, FIONREAD, &n_unread) == 0 && n_unread == 0;
}

/* Writes `start` to a pipe, expects the stacks `shown` ("" for none) while it is open, then writes `rest`. */
static void
assert_live (const char *start, const char *shown, const char *rest)
{
  g_autoptr (FileReader) reader = file_reader_new (NULL);
  g_autoptr (Recording) whole = recording_from_text (textf ("%s%s", start, rest));

  shell_output ("rm -f fifo; mkfifo fifo");

  Worker *worker = worker_start ("reader", open_fifo, reader, NULL);
  const int fd = open ("fifo", O_WRONLY | O_CLOEXEC);

  ck_assert (write_all (fd, start, strlen (start)));
  wait_until (is_drained (fd));

  /* This silence is the input: the reader tries to detect the format after 0.2 s of it. */
  if (shown[0] == '\0')
    g_usleep (G_USEC_PER_SEC / 2);
  wait_until (g_str_equal (fold_now (reader), shown));
  ck_assert (write_all (fd, rest, strlen (rest)));
  close (fd);
  worker_join (worker);

  g_autoptr (Recording) piped = file_reader_get_recording (reader);

  ck_assert_str_eq (folded_of (piped, NULL), folded_of (whole, NULL));
  ck_assert_uint_eq (recording_get_n_kinds (piped), recording_get_n_kinds (whole));
  ck_assert_uint_eq (recording_get_n_notes (piped), recording_get_n_notes (whole));
}

START_TEST (each_text_format_shows_before_its_end)
{
  assert_live (BOARD_START RAW_SAMPLE "7 0 20 # 0 0", "my shell;schedule_[k] 1\n",
               " 7\n" RAW_SAMPLE "#: end\n");
  assert_live ("7 0 10 # 0 0 7\n7 0 11 # 2 4096 0\n7 0 12 # 3 7 0\n", "pid 7;[unknown] 1\n", RAW_SAMPLE);
  assert_live ("sh 7 1.5: 1 cpu-clock:\n\t1 b (/x)\n\t2 a (/x)\n\nsh 7 1.6: 1 cpu-clock:\n", "sh;a;b 1\n",
               "\t1 c (/x)\n");
  assert_live ("main;a 1\nmain;b 1", "main;a 1\n", "2\nmain;c 3");
}
END_TEST

START_TEST (folded_text_is_read_anew_if_its_first_lines_misled)
{
  assert_live ("main;a 1\n", "main;a 1\n", "main;b 0.25\n");
  assert_live ("main;a 1 2\nmain;b 3 4\n", "main;a 2\nmain;b 4\n", "main;c 5\n");
  assert_live ("main;a 1\n", "main;a 1\n", "main;[truncated];b 2\n");
}
END_TEST

START_TEST (a_header_alone_decides_nothing)
{
  assert_live ("Profile of run 12\n", "", "\nsh 7 1.5: 1 cpu-clock:\n\t1 b (/x)\n\t2 a (/x)\n\n");
}
END_TEST

START_TEST (a_boards_programs_are_not_named_from_our_files)
{
  const char *address =
      shell_output ("nm %s | sed -n 's/ [Tt] main$//p'", built_path ("tests/workloads/split"));

  write_file ("board", textf (BOARD_START "#: map 7 00000000-00100000 r-xp 00000000 08:01 12 %s\n"
                                          "7 0 1 # 0 0 7\n7 0 2 # 2 %ld 0\n7 0 3 # 3 7 0\n#: end\n",
                              built_path ("tests/workloads/split"), strtol (address, NULL, 16)));
  assert_contains (shell_output ("stashprof-cli convert board -o - --to folded"), "my shell;split+0x");
  ck_assert_str_eq (shell_output ("stashprof-cli convert board -o - --to folded --sysroot /"),
                    "my shell;main 1");
}
END_TEST

START_TEST (a_boards_stream_opens_wherever_it_is_cut)
{
  static const char text[] = BOARD_START RAW_SAMPLE RAW_SAMPLE "#: end\n";
  uint64_t n_samples = 0;

  assert_reads_in_any_spelling (text);
  for (size_t size = strlen ("#: stashprof-board 1\n"); size < sizeof text; size++)
    {
      g_autoptr (Recording) recording = recording_from_bytes (text, size);

      ck_assert_uint_ge (recording_count_samples (recording, NULL), n_samples);
      n_samples = recording_count_samples (recording, NULL);
      ck_assert (has_note (recording, "cut off") == (size < strlen (text) - 1));
    }
  ck_assert_uint_eq (n_samples, 2);
}
END_TEST
