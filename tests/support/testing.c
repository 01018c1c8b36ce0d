#include "tests/support/testing.h"

#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/ingest/intake.h"

enum
{
  TIMEOUT_S = 240,
  MAX_TESTS = 256, /* in one program */
  MIN_PAUSE_US = 5 * 1000,
  MAX_PAUSE_US = 100 * 1000,
};

static char *build_dir;
static char *scratch_dir;
static GPtrArray *kept;
static const TTest *tests[MAX_TESTS];
static size_t n_tests;

const char *
keep (char *text)
{
  if (kept == NULL)
    kept = g_ptr_array_new ();
  g_ptr_array_add (kept, text);
  return text;
}

static const char *keep_formatted (const char *format, va_list arguments) G_GNUC_PRINTF (1, 0);

static const char *
keep_formatted (const char *format, va_list arguments)
{
  return keep (g_strdup_vprintf (format, arguments));
}

#define FORMAT_INTO(text, format)                                                                            \
  do                                                                                                         \
    {                                                                                                        \
      va_list arguments;                                                                                     \
      va_start (arguments, format);                                                                          \
      (text) = keep_formatted (format, arguments);                                                           \
      va_end (arguments);                                                                                    \
    }                                                                                                        \
  while (0)

const char *
textf (const char *format, ...)
{
  const char *text;

  FORMAT_INTO (text, format);
  return text;
}

static void
enter_scratch_dir (void)
{
  const char *dir = textf ("%s/%d", scratch_dir, getpid ());

  ck_assert_int_eq (g_mkdir_with_parents (dir, 0755), 0);
  ck_assert_int_eq (chdir (dir), 0);
  g_setenv ("HOME", dir, TRUE);
  g_setenv ("PWD", dir, TRUE);
}

static int
remove_entry (const char *path,
              G_GNUC_UNUSED const struct stat *status,
              G_GNUC_UNUSED int type,
              G_GNUC_UNUSED struct FTW *place)
{
  remove (path);
  return 0;
}

static void
prepare_environment (const char *program)
{
  g_autofree char *path = g_canonicalize_filename (program, NULL);
  g_autofree char *tests_dir = g_canonicalize_filename ("../..", path);

  build_dir = g_path_get_dirname (tests_dir);
  scratch_dir = g_dir_make_tmp ("stashprof-test-XXXXXX", NULL);
  g_assert (scratch_dir != NULL);
  /* Some tests run the programs as another user. */
  chmod (scratch_dir, 0755);

  g_setenv ("PATH", textf ("%s:%s/workloads:%s:/usr/sbin:/sbin", build_dir, tests_dir, g_getenv ("PATH")),
            TRUE);
  g_setenv ("STASHPROF_CACHE",
            textf ("%s/stashprof", g_getenv ("XDG_CACHE_HOME") != NULL
                                       ? g_getenv ("XDG_CACHE_HOME")
                                       : textf ("%s/.cache", g_getenv ("HOME"))),
            FALSE);
  g_unsetenv ("DEBUGINFOD_URLS");
  g_unsetenv ("SUDO_UID");
  g_unsetenv ("SUDO_GID");
  g_unsetenv ("XDG_CONFIG_HOME");
  g_unsetenv ("XDG_DATA_HOME");
  g_unsetenv ("XDG_STATE_HOME");
  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL);
}

void
testing_add (const TTest *test)
{
  g_assert (n_tests < MAX_TESTS);
  tests[n_tests++] = test;
}

int
testing_run (const char *program)
{
  Suite *suite = suite_create (keep (g_path_get_basename (program)));
  SRunner *runner;
  int n_failed;

  prepare_environment (program);
  check_set_max_msg_size (1 << 16);
  for (size_t i = 0; i < n_tests; i++)
    {
      TCase *test_case = tcase_create (tests[i]->name);

      tcase_set_timeout (test_case, TIMEOUT_S);
      tcase_add_checked_fixture (test_case, enter_scratch_dir, NULL);
      tcase_add_test (test_case, tests[i]);
      suite_add_tcase (suite, test_case);
    }

  runner = srunner_create (suite);
  srunner_run_all (runner, CK_ENV);
  n_failed = srunner_ntests_failed (runner);
  srunner_free (runner);
  nftw (scratch_dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
  return n_tests > 0 && n_failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

void
skip_test (const char *format, ...)
{
  const char *reason;

  FORMAT_INTO (reason, format);
  ck_assert_msg (g_getenv ("CI") == NULL, "cannot run, which CI does not allow: %s", reason);
  printf ("SKIPPED %s: %s\n", tcase_name (), reason);
  fflush (stdout);
  _exit (EXIT_SUCCESS);
}

void
require_root (void)
{
  if (geteuid () != 0)
    skip_test ("it needs root");
}

void
require_optional_libraries (void)
{
#if !defined(HAVE_YAJL) || !defined(HAVE_PROTOBUF_C) || !defined(HAVE_IBERTY)
  skip_test ("this build lacks yajl, protobuf-c or libiberty");
#endif
}

void
require_program (const char *name)
{
  g_autofree char *path = g_find_program_in_path (name);

  if (path == NULL)
    skip_test ("%s is not installed", name);
}

void
require_private_mounts (void)
{
  require_root ();
  if (unshare (CLONE_NEWNS) < 0 || mount (NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
    skip_test ("no mount namespace can be made here");
}

const char *
built_path (const char *relative)
{
  return keep (g_build_filename (build_dir, relative, NULL));
}

const char *
source_path (const char *relative)
{
  const char *dir = g_getenv ("STASHPROF_SOURCE_DIR");

  return keep (g_canonicalize_filename (relative, dir != NULL ? dir : built_path ("..")));
}

const char *
shared_path (const char *relative)
{
  const char *dir = g_getenv ("STASHPROF_SHARED_DIR");
  const char *path = keep (g_canonicalize_filename (relative, dir != NULL ? dir : source_path ("../shared")));

  if (!g_file_test (path, G_FILE_TEST_EXISTS))
    skip_test ("%s is not there; STASHPROF_SHARED_DIR says where to look", path);
  return path;
}

/* A machine that builds the tarball need not have jq, zstd and the like. Our own programs it must have. */
static void
skip_if_tool_is_missing (const char *messages)
{
  static const char *const tools[] = {
    "jq", "zstd", "xz", "ps", "pgrep", "readelf", "python3", "perl", "tmux"
  };

  for (size_t i = 0; i < G_N_ELEMENTS (tools) && strstr (messages, ": not found") != NULL; i++)
    if (strstr (messages, textf (" %s: not found", tools[i])) != NULL)
      require_program (tools[i]);
}

Outcome
run_shell (const char *format, ...)
{
  const char *argv[] = { "/bin/sh", "-c", NULL, NULL };
  char *out;
  char *err;
  int status;

  FORMAT_INTO (argv[2], format);

  /* Check reports a timeout with the last location that it was given, so give it the command. */
  _mark_point (textf ("sh -c %.1000s", argv[2]), 0);
  ck_assert (g_spawn_sync (NULL, (char **) argv, NULL, 0, NULL, NULL, &out, &err, &status, NULL));

  const Outcome outcome = { WIFSIGNALED (status) ? 128 + WTERMSIG (status) : WEXITSTATUS (status), keep (out),
                            keep (err) };

  skip_if_tool_is_missing (outcome.err);
  return outcome;
}

const char *
shell_output (const char *format, ...)
{
  const char *line;
  Outcome outcome;

  FORMAT_INTO (line, format);
  outcome = run_shell ("%s", line);
  ck_assert_msg (outcome.status == 0, "status %d from: %.2000s\n%.3000s", outcome.status, line, outcome.err);
  return keep (g_strndup (outcome.out, strlen (outcome.out) - g_str_has_suffix (outcome.out, "\n")));
}

bool
keep_waiting (int64_t since_us)
{
  const int64_t waited_us = g_get_monotonic_time () - since_us;

  /* The pause grows, so that a long wait leaves the CPU to what it is waiting for. */
  g_usleep ((gulong) CLAMP (waited_us / 4, MIN_PAUSE_US, MAX_PAUSE_US));
  return waited_us < WAIT_LIMIT_S * G_USEC_PER_SEC;
}

void
write_file (const char *path, const char *text)
{
  FILE *file = fopen (path, "we");

  ck_assert_msg (file != NULL && fputs (text, file) >= 0 && fclose (file) == 0, "cannot write %s", path);
}

uint64_t
collector_get_n_samples (Collector *collector)
{
  g_autoptr (Recording) recording = collector_get_recording (collector);

  return recording_count_samples (recording, NULL);
}

uint64_t
file_reader_get_n_samples (FileReader *reader)
{
  g_autoptr (Recording) recording = file_reader_get_recording (reader);

  return recording_count_samples (recording, NULL);
}

Recording *
recording_from_file (const char *path, const MachineOptions *machine)
{
  g_autoptr (FileReader) reader = file_reader_new (machine);
  g_autoptr (GError) error = NULL;

  file_reader_open (reader, path, NULL, &error);
  ck_assert_msg (error == NULL, "%s", error != NULL ? error->message : "");
  return file_reader_get_recording (reader);
}

static Recording *
read_bytes (const void *bytes, size_t size, const char **message)
{
  g_autoptr (FileReader) reader = file_reader_new (NULL);
  g_autoptr (Input) input = input_new_for_bytes (bytes, size);
  g_autoptr (GError) error = NULL;

  *message = file_reader_read (reader, input, NULL, &error) ? NULL : textf ("%s", error->message);
  return file_reader_get_recording (reader);
}

Recording *
recording_from_bytes (const void *bytes, size_t size)
{
  const char *message;
  Recording *recording = read_bytes (bytes, size, &message);

  ck_assert_msg (message == NULL, "%s", message != NULL ? message : "");
  return recording;
}

const char *
error_from_bytes (const void *bytes, size_t size)
{
  const char *message;

  recording_unref (read_bytes (bytes, size, &message));
  return message;
}

Recording *
recording_from_events (void (*produce) (const EventSink *sink, gpointer data), gpointer data)
{
  return recording_from_events_on (&(MachineOptions){ 0 }, produce, data);
}

Recording *
recording_from_events_on (const MachineOptions *machine,
                          void (*produce) (const EventSink *sink, gpointer data),
                          gpointer data)
{
  Recording *recording = recording_new ();
  g_autoptr (RunState) run = run_state_new (machine, false);
  g_autoptr (Intake) intake = intake_new (run, recording, &(IntakeSetup){ 0 });
  const EventSink sink = intake_get_sink (intake);

  produce (&sink, data);
  intake_finish (intake, NULL);
  return recording;
}

Profile *
profile_of (const char *stack, ...)
{
  g_autoptr (GString) text = g_string_new (NULL);
  g_autoptr (Recording) recording = NULL;
  va_list stacks;

  va_start (stacks, stack);
  for (; stack != NULL; stack = va_arg (stacks, const char *))
    g_string_append_printf (text, "%s 1\n", stack);
  va_end (stacks);
  recording = recording_from_bytes (text->str, text->len);
  return profile_new (recording, NULL);
}

static GByteArray *
write_bytes (Recording *recording, const Format *format, const Selection *selection)
{
  GByteArray *bytes = g_byte_array_new ();
  g_autoptr (Output) output = output_new_for_bytes (bytes);
  g_autoptr (GError) error = NULL;

  if (format_write (format, recording, selection, output, &error))
    output_finish (output, &error);
  ck_assert_msg (error == NULL, "%s", error != NULL ? error->message : "");
  return bytes;
}

GByteArray *
bytes_of (Recording *recording, const Format *format)
{
  return write_bytes (recording, format, NULL);
}

const char *
folded_of_selection (Recording *recording, const Selection *selection)
{
  GByteArray *bytes = write_bytes (recording, &format_folded, selection);

  return keep ((char *) g_byte_array_free (g_byte_array_append (bytes, (const guint8 *) "", 1), FALSE));
}

const char *
folded_of (Recording *recording, const char *kind)
{
  g_autoptr (Selection) selection = selection_new ();

  selection->kind = g_strdup (kind);
  return folded_of_selection (recording, selection);
}

FunctionCost
cost_of (const Profile *profile, const char *name)
{
  return profile_get_cost (profile, profile_find_function (profile, name));
}

bool
has_note (const Recording *recording, const char *text)
{
  for (size_t i = 0; i < recording_get_n_notes (recording); i++)
    if (strstr (recording_get_note (recording, i), text) != NULL)
      return true;
  return false;
}
