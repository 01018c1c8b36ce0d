/* Starts, signals and waits for the programs and collectors of tests that record. Call these from the test's
 * own thread. */
#pragma once

#include "tests/support/testing.h"

/* Makes the system calls from `first` to `last` fail with `errnum`, in the test and all that it starts. */
void refuse_system_calls (uint32_t first, uint32_t last, int errnum);

/* Runs a line of sh, as run_shell() does, until it succeeds. */
void wait_for_shell (const char *condition);

void wait_for_samples (Collector *collector, uint64_t n_samples);

/* Starts a line of sh that replaces itself with its last program. It is killed when the test ends. */
GPid start_shell (const char *line);

/* Sends a signal to a program from start_shell(), or none for 0, and gives its status as a shell would. */
int signal_and_wait (GPid pid, int signal_number);

/* Starts `RECORDER -- sh ...` as start_shell() does, with its output in the file "out". `commands` run once
 * every thread of the recorder has stopped, and they or the test must send it SIGCONT. */
GPid start_stalled (const char *recorder, const char *commands);

/* Kills a recorder from start_shell() together with its cleanup process, as the end of a container would. */
void kill_with_cleanup_process (GPid pid);

/* Running collectors for these comma-separated kinds. `command` ends with a NULL. */
Collector *collect_process (const char *engine, const char *kinds, GPid pid);
Collector *collect_command (const char *kinds, const char *const *command);

/* Resets a running collector, and waits until events go to the new recording. */
void reset_and_wait (Collector *collector);

/* The number of `cpu` samples of a thread. */
uint64_t count_samples_of (Recording *recording, int32_t tid);

/* Fails the test, with the error's message, unless `call` succeeds. It must take `&error`. */
#define assert_succeeds(call)                                                                                \
  do                                                                                                         \
    {                                                                                                        \
      GError *error = NULL;                                                                                  \
      bool succeeded_ = (call);                                                                              \
      ck_assert_msg (succeeded_, "%s", error != NULL ? error->message : "no error was set");                 \
    }                                                                                                        \
  while (0)
