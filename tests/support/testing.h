/* What every test program shares. Check runs each test in a process of its own. */
#pragma once

#include <check.h>
#undef fail /* Check's old name for ck_abort_msg(), and ours for setting an error */

#include "collector.h"
#include "lib/analysis/profile.h"
#include "lib/ingest/file-reader.h"

/* Check's START_TEST, which here also adds the test to its program. Each test gets a scratch directory as its
 * working directory and HOME, and four minutes. CK_RUN_CASE=name runs one. */
#undef START_TEST
#define START_TEST(name)                                                                                     \
  static void name (int iteration);                                                                          \
  static __attribute__ ((constructor)) void add_##name (void)                                                \
  {                                                                                                          \
    static const TTest test = { #name, name, __FILE__, __LINE__ };                                           \
                                                                                                             \
    testing_add (&test);                                                                                     \
  }                                                                                                          \
  static void name (G_GNUC_UNUSED int iteration)

void testing_add (const TTest *test);

/* For main(): runs the tests that were added, and returns the exit status. */
int testing_run (const char *program);

/* Ends a test that cannot run here and prints why. With CI set, that is a failure. */
G_GNUC_NORETURN void skip_test (const char *format, ...) G_GNUC_PRINTF (1, 2);
void require_root (void);
void require_program (const char *name);

/* For a test of what a build may leave out: the formats that need yajl or protobuf-c, and demangling. */
void require_optional_libraries (void);

/* Moves the test into a mount namespace of its own, so that it and its children may mount. */
void require_private_mounts (void);

/* Absolute paths, which last as long as the test. shared_path() is for the recordings and the corpus
 * that are kept outside the project, and skips the test if the path is not there. */
const char *built_path (const char *relative);
const char *source_path (const char *relative);
const char *shared_path (const char *relative);

/* Takes over allocated text, or NULL, and returns it. It lasts as long as the test. */
const char *keep (char *text);

/* g_strdup_printf() for text that lasts as long as the test. */
const char *textf (const char *format, ...) G_GNUC_PRINTF (1, 2);

typedef struct
{
  int status; /* as a shell gives it */
  const char *out;
  const char *err;
} Outcome;

/* Runs a line of sh with the built programs and workloads on PATH. */
Outcome run_shell (const char *format, ...) G_GNUC_PRINTF (1, 2);

/* The same for a line that must succeed; gives its output without the last line end. */
const char *shell_output (const char *format, ...) G_GNUC_PRINTF (1, 2);

/* Tests order events by a handshake, or by one of these two waits, and never by a sleep.
 *
 * wait_until() evaluates a C expression until it holds, and fails the test after WAIT_LIMIT_S. */
#define wait_until(condition)                                                                                \
  for (const int64_t since_ = g_get_monotonic_time (); !(condition);)                                        \
  ck_assert_msg (keep_waiting (since_), "timed out waiting for: %s", #condition)

/* AWAIT starts a line or a script of sh, and defines `await COMMAND`, which evaluates the command until it
 * succeeds. The test's time limit is its deadline, and that failure quotes the line. */
#define AWAIT "await() { until eval \"$*\"; do sleep 0.05; done; }; "

enum
{
  WAIT_LIMIT_S = 120,
};

/* Pauses between two tries of a wait that began at the monotonic time `since_us`. False once it is over the
 * limit. */
bool keep_waiting (int64_t since_us);

void write_file (const char *path, const char *text);

/* Of the kind that is shown first. */
uint64_t collector_get_n_samples (Collector *collector);
uint64_t file_reader_get_n_samples (FileReader *reader);

/* Reads any format as the programs do, and fails the test on an error. `machine` may be NULL. */
Recording *recording_from_file (const char *path, const MachineOptions *machine);
Recording *recording_from_bytes (const void *bytes, size_t size);

/* The message with which reading fails, or NULL if it works. */
const char *error_from_bytes (const void *bytes, size_t size);

/* Runs the events that `produce` emits through the collector's intake. */
Recording *recording_from_events (void (*produce) (const EventSink *sink, gpointer data), gpointer data);
Recording *recording_from_events_on (const MachineOptions *machine,
                                     void (*produce) (const EventSink *sink, gpointer data),
                                     gpointer data);

/* One sample for each "outer;inner" stack, up to a NULL. */
Profile *profile_of (const char *stack, ...) G_GNUC_NULL_TERMINATED;

/* Writes a whole recording in a format, and fails the test on an error. */
GByteArray *bytes_of (Recording *recording, const Format *format);

/* The sorted folded lines of one kind (NULL for the default). */
const char *folded_of (Recording *recording, const char *kind);
const char *folded_of_selection (Recording *recording, const Selection *selection);

/* The heaviest function of that name; zeros, and ID_NONE, if there is none. */
FunctionCost cost_of (const Profile *profile, const char *name);

/* Whether one of the recording's notes holds `text`. */
bool has_note (const Recording *recording, const char *text);

#define assert_function(profile, name, ...)                                                                  \
  do                                                                                                         \
    {                                                                                                        \
      const FunctionCost expected_ = { __VA_ARGS__ };                                                        \
      ck_assert_uint_eq (cost_of (profile, name).self, expected_.self);                                      \
      ck_assert_uint_eq (cost_of (profile, name).total, expected_.total);                                    \
    }                                                                                                        \
  while (0)

#define assert_contains(text, part)                                                                          \
  do                                                                                                         \
    {                                                                                                        \
      const char *text_ = (text);                                                                            \
      const char *part_ = (part);                                                                            \
      ck_assert_msg (text_ != NULL && strstr (text_, part_) != NULL, "\"%s\" is not in:\n%.3000s", part_,    \
                     text_ != NULL ? text_ : "(null)");                                                      \
    }                                                                                                        \
  while (0)
