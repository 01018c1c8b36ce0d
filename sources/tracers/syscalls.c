#include "sources/tracers/syscalls.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

static const Syscall syscalls[] = {
  { SYS_read, SYSCALL_TRANSFER, .name = "read", .fd = 1, .size = 3 },
  { SYS_write, SYSCALL_TRANSFER, .name = "write", .fd = 1, .size = 3 },
  { SYS_close, SYSCALL_CLOSE, .name = "close", .fd = 1 },
  { SYS_openat, SYSCALL_OPEN, .name = "open", .fd = 1, .path = 2, .flags = 3, .mode = 4 },
  { SYS_pread64, SYSCALL_TRANSFER, .name = "pread", .fd = 1, .size = 3, .offset = 4 },
  { SYS_pwrite64, SYSCALL_TRANSFER, .name = "pwrite", .fd = 1, .size = 3, .offset = 4 },
  { SYS_readv, SYSCALL_TRANSFER, .name = "readv", .fd = 1, .vector = 2 },
  { SYS_writev, SYSCALL_TRANSFER, .name = "writev", .fd = 1, .vector = 2 },
  { SYS_preadv, SYSCALL_TRANSFER, .name = "preadv", .fd = 1, .vector = 2, .offset = 4 },
  { SYS_pwritev, SYSCALL_TRANSFER, .name = "pwritev", .fd = 1, .vector = 2, .offset = 4 },
  { SYS_preadv2, SYSCALL_TRANSFER, .name = "preadv", .fd = 1, .vector = 2, .offset = 4 },
  { SYS_pwritev2, SYSCALL_TRANSFER, .name = "pwritev", .fd = 1, .vector = 2, .offset = 4 },
  { SYS_openat2, SYSCALL_OPEN, .name = "open", .fd = 1, .path = 2, .how = 3 },
  { SYS_dup, SYSCALL_DUP, .fd = 1 },
  { SYS_dup3, SYSCALL_DUP_ONTO, .fd = 1 },
  { SYS_fcntl, SYSCALL_FCNTL, .fd = 1 },
  { SYS_close_range, SYSCALL_CLOSE_RANGE, .flags = 3 },
  { SYS_chdir, SYSCALL_CHDIR, .name = NULL },
  { SYS_fchdir, SYSCALL_CHDIR, .name = NULL },
  { SYS_setns, SYSCALL_CHDIR, .name = NULL },
  { SYS_clone, SYSCALL_CLONE, .name = NULL },
  { SYS_clone3, SYSCALL_CLONE, .name = NULL },
  { SYS_unshare, SYSCALL_UNSHARE, .flags = 1 },
  { SYS_execve, SYSCALL_EXEC, .name = NULL },
  { SYS_execveat, SYSCALL_EXEC, .name = NULL },
  { SYS_pipe2, SYSCALL_PIPE, .path = 1 },
#ifdef SYS_open
  { SYS_pipe, SYSCALL_PIPE, .path = 1 },
  { SYS_open, SYSCALL_OPEN, .name = "open", .path = 1, .flags = 2, .mode = 3 },
  { SYS_creat, SYSCALL_OPEN, .name = "open", .path = 1, .mode = 2,
    .fixed_flags = O_CREAT | O_WRONLY | O_TRUNC },
  { SYS_dup2, SYSCALL_DUP_ONTO, .fd = 1 },
  { SYS_fork, SYSCALL_CLONE, .name = NULL },
  { SYS_vfork, SYSCALL_CLONE, .name = NULL },
#endif
#ifdef SYS_fcntl64
  { SYS_fcntl64, SYSCALL_FCNTL, .fd = 1 },
#endif
};

bool
syscall_fields_init (SyscallFields *self, const Tracepoint *enter, const Tracepoint *leave, GError **error)
{
  self->enter_id = enter->id;
  self->type = enter->type;
  for (int i = 0; i < N_SYSCALL_ARGUMENTS; i++)
    {
      g_autofree char *name = g_strdup_printf ("args[%d]", i);

      if (!tracepoint_get_field (enter, name, &self->arguments[i], error))
        return false;
    }
  return tracepoint_get_field (enter, "id", &self->enter_number, error) &&
         tracepoint_get_field (leave, "id", &self->exit_number, error) &&
         tracepoint_get_field (leave, "ret", &self->result, error);
}

const Syscall *
syscalls_find (int64_t number)
{
  for (size_t i = 0; i < G_N_ELEMENTS (syscalls); i++)
    if (syscalls[i].number == number)
      return &syscalls[i];
  return NULL;
}

bool
syscalls_fit_abi (uint64_t abi)
{
  return abi != (sizeof (long) == sizeof (uint64_t) ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
}

char *
syscalls_make_filter (SyscallRole roles)
{
  GString *filter = g_string_new (NULL);

  for (size_t i = 0; i < G_N_ELEMENTS (syscalls); i++)
    if (syscalls[i].role & roles)
      g_string_append_printf (filter, "%sid == %ld", filter->len > 0 ? " || " : "", syscalls[i].number);
  return g_string_free (filter, FALSE);
}
