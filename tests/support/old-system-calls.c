/* Runs a program for which this kernel answers as an old one was measured to: a seccomp filter refuses the
 * system calls and flags that came later, and AT_RANDOM is taken out of the auxiliary vector. The program
 * is for the processor that this one was built for: x86-64 or i386.
 * Usage: old-system-calls 2.6.27|2.6.28|2.6.35 PROGRAM [ARGUMENT...] */
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __i386__
#define OUR_ARCH AUDIT_ARCH_I386
#define STAT_AT SYS_fstatat64
#define STACK_POINTER esp
#else
#define OUR_ARCH AUDIT_ARCH_X86_64
#define STAT_AT SYS_newfstatat
#define STACK_POINTER rsp
#endif

#define ALLOW BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define LOAD(member) BPF_STMT (BPF_LD | BPF_W | BPF_ABS, offsetof (struct seccomp_data, member))
#define ANSWER(error) BPF_STMT (BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define REFUSE_FLAG(call, argument, flag, error)                                                             \
  LOAD (nr), BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3), LOAD (args[argument]),                        \
      BPF_JUMP (BPF_JMP | BPF_JSET | BPF_K, flag, 0, 1), ANSWER (error)

static void
refuse_later_calls (bool is_before_29)
{
  struct sock_filter rules[] = {
    LOAD (arch),
    BPF_JUMP (BPF_JMP | BPF_JEQ | BPF_K, OUR_ARCH, 1, 0),
    ALLOW,
    LOAD (nr),
    BPF_JUMP (BPF_JMP | BPF_JGT | BPF_K, is_before_29 ? SYS_inotify_init1 : SYS_recvmmsg, 0, 1),
    ANSWER (ENOSYS),
    REFUSE_FLAG (STAT_AT, 3, ~AT_SYMLINK_NOFOLLOW, EINVAL),
    REFUSE_FLAG (SYS_fchownat, 4, ~AT_SYMLINK_NOFOLLOW, EINVAL),
    REFUSE_FLAG (SYS_openat, 2, O_TMPFILE & ~O_DIRECTORY, EISDIR),
    REFUSE_FLAG (SYS_futex, 1, is_before_29 ? FUTEX_CLOCK_REALTIME : 0, ENOSYS),
    ALLOW,
  };

  if (prctl (PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
      prctl (PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
             &(struct sock_fprog){ sizeof rules / sizeof *rules, rules }) < 0)
    err (125, "seccomp");
}

/* The child stands before its first instruction, with argc at the top of its stack. */
static void
hide_random_bytes (pid_t child)
{
  struct user_regs_struct registers;
  unsigned long at;

  if (ptrace (PTRACE_GETREGS, child, NULL, &registers) < 0)
    err (125, "ptrace");
  at = registers.STACK_POINTER +
       sizeof at * (ptrace (PTRACE_PEEKDATA, child, registers.STACK_POINTER, NULL) + 2);
  while (ptrace (PTRACE_PEEKDATA, child, at, NULL) != 0)
    at += sizeof at;
  for (at += sizeof at; ptrace (PTRACE_PEEKDATA, child, at, NULL) != AT_NULL; at += 2 * sizeof at)
    if (ptrace (PTRACE_PEEKDATA, child, at, NULL) == AT_RANDOM)
      ptrace (PTRACE_POKEDATA, child, at, (unsigned long) AT_IGNORE);
}

int
main (int argc, char **argv)
{
  const bool is_before_29 = argc > 1 && strcmp (argv[1], "2.6.29") < 0;
  int status;
  pid_t child;

  if (argc < 3)
    errx (2, "which release, and which program?");
  child = fork ();
  if (child == 0)
    {
      ptrace (PTRACE_TRACEME, 0, NULL, NULL);
      refuse_later_calls (is_before_29);
      execvp (argv[2], argv + 2);
      _exit (125);
    }
  if (waitpid (child, &status, 0) < 0 || !WIFSTOPPED (status))
    errx (125, "cannot run %s", argv[2]);
  if (is_before_29)
    hide_random_bytes (child);
  ptrace (PTRACE_DETACH, child, NULL, NULL);
  waitpid (child, &status, 0);
  return WIFEXITED (status) ? WEXITSTATUS (status) : 128 + WTERMSIG (status);
}
