/* A user, a sudo, a polkit and an sshd that exist only in the test's mount namespace. */
#pragma once

#include "tests/support/tracing.h"

/* Runs the rest of a line of sh as the user. */
#define AS_USER "setpriv --reuid=tester --regid=tester --init-groups --pdeathsig=keep "
#define USER_PASSWORD "sesame"

/* Makes `tester`, who is also in the group `testing`, may use sudo, and owns no process yet. The working
 * directory is their home. Copies of the programs, which they can reach, are in ./bin and first on PATH.
 * tracefs is at ./tracing. */
void user_prepare (void);

/* After that: starts a system bus and polkitd with our policy. `answer` is a polkit.Result, such as "YES",
 * that the user gets for it. */
void polkit_start (const char *answer);

/* After that too: starts an sshd on loopback, and gives the command that logs in there as root. What it runs
 * sees ./there, and the test does not. */
const char *sshd_start (void);

/* Waits until no tracefs instance of the process is left. */
void wait_until_untraced (const char *recorder_pid);
