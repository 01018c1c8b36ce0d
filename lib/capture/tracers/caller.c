#include "lib/capture/tracers/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "lib/capture/tracers/held-stack.h"

enum
{
  FIRST_RESTART_ERRNO = 512, /* the kernel's own codes for an interrupted call */
  LAST_RESTART_ERRNO = 516,
  RANGE_UNSHARES = 1 << 1, /* the flags of close_range() */
  RANGE_ONLY_MARKS = 1 << 2,
};

void
caller_end_call (Caller *self)
{
  self->syscall = NULL;
  self->child_pid = 0;
  g_clear_pointer (&self->file, open_file_unref);
  g_clear_pointer (&self->target, open_file_unref);
  g_clear_pointer (&self->stack, g_free);
  g_clear_pointer (&self->path, g_free);
}

void
caller_free (Caller *self)
{
  caller_end_call (self);
  open_file_unref (self->awaited);
  g_free (self);
}

bool
caller_is_recorded (const Caller *self)
{
  const int command = (int) self->arguments[2];

  if (self->syscall != NULL && self->syscall->role == SYSCALL_FCNTL)
    return command == F_SETLKW || command == F_OFD_SETLKW;
  return self->syscall != NULL && self->syscall->role & SYSCALLS_RECORDED;
}

int32_t
caller_get_fd (const Caller *self)
{
  return self->syscall->fd != 0 ? (int32_t) self->arguments[self->syscall->fd] : AT_FDCWD;
}

/* The kernel ends a long path with "..." and replaces unprintable bytes with dots, which breaks UTF-8. */
void
caller_set_kernel_path (Caller *self, const char *path)
{
  const bool is_whole = path != NULL && !g_str_has_suffix (path, "...") && g_utf8_validate (path, -1, NULL);

  g_free (self->path);
  self->path = is_whole ? g_strdup (path) : NULL;
}

/* Whether `text` equals `copy`, except for the bytes that the kernel replaced with dots. */
static bool
fits_copy (const char *text, const char *copy)
{
  size_t i = 0;

  while (text[i] != '\0' && (text[i] == copy[i] || (copy[i] == '.' && !g_ascii_isprint (text[i]))))
    i++;
  return text[i] == '\0' && copy[i] == '\0';
}

void
caller_believe_path (Caller *self, FdLookup *lookup)
{
  const bool has_run_on = lookup->halted_ns != 0 && self->entered_ns > lookup->halted_ns;

  if (self->awaited == NULL || self->awaited_address != lookup->address || has_run_on)
    return;
  if (lookup->text != NULL &&
      (self->awaited->given == NULL || fits_copy (lookup->text, self->awaited->given)))
    {
      g_free (self->awaited->given);
      self->awaited->given = g_steal_pointer (&lookup->text);
    }
  self->awaited->due_ns = 0;
  g_clear_pointer (&self->awaited, open_file_unref);
}

char *
caller_take_given_path (Caller *self)
{
  size_t size = 0;
  const uint8_t *text = held_stack_find (self->stack, self->arguments[self->syscall->path], &size);

  if (text != NULL && self->syscall->role != SYSCALL_MSYNC &&
      memchr (text, '\0', MIN (size, PATH_MAX)) != NULL)
    return g_strdup ((const char *) text);
  return g_steal_pointer (&self->path);
}

static int64_t
sum_vector (const Caller *self)
{
  const uint64_t *vector = &self->arguments[self->syscall->vector];
  size_t size = 0;
  const uint8_t *bytes = held_stack_find (self->stack, vector[0], &size);
  uint64_t sum = 0;

  if (bytes == NULL || vector[1] > size / sizeof (struct iovec))
    return IO_UNKNOWN;
  for (size_t i = 0; i < vector[1]; i++)
    {
      struct iovec part;

      memcpy (&part, bytes + i * sizeof part, sizeof part);
      sum += MIN (part.iov_len, (size_t) INT32_MAX);
    }
  return (int64_t) sum;
}

static void
describe_open (const Caller *self, ExtraValue *extras)
{
  const Syscall *syscall = self->syscall;
  uint64_t flags =
      syscall->flags != 0 ? (uint32_t) self->arguments[syscall->flags] : (uint32_t) syscall->fixed_flags;
  uint64_t mode = (uint16_t) self->arguments[syscall->mode];

  if (syscall->how != 0)
    {
      size_t size = 0;
      const uint8_t *bytes = held_stack_find (self->stack, self->arguments[syscall->how], &size);
      Cursor how = cursor_init (bytes, size, G_BYTE_ORDER);

      flags = cursor_u64 (&how);
      mode = cursor_u64 (&how);
      if (how.failed)
        return;
    }

  /* Unless the call creates a file, the mode register holds garbage. */
  extras[IO_EXTRA_FLAGS].number = (int64_t) flags;
  extras[IO_EXTRA_MODE].number = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? (int64_t) mode : 0;
}

static void
describe_range (const Caller *self, ExtraValue *extras)
{
  const Syscall *syscall = self->syscall;
  const uint64_t *offset = &self->arguments[syscall->offset];
  const int64_t position =
      (int64_t) (sizeof (long) < sizeof (uint64_t) ? offset[1] << 32 | offset[0] : offset[0]);

  /* If the result is unknown, omit the size, which would be mistaken for the bytes transferred. */
  if (extras[IO_EXTRA_RESULT].number != IO_UNKNOWN && (syscall->vector != 0 || syscall->size != 0))
    extras[IO_EXTRA_SIZE].number =
        syscall->vector != 0 ? sum_vector (self) : (int64_t) self->arguments[syscall->size];
  if (syscall->offset != 0 && position >= 0)
    extras[IO_EXTRA_OFFSET].number = position;
}

IoCall
caller_describe_call (const Caller *self, int64_t end_ns, int64_t result)
{
  IoCall call = { .pid = self->pid,
                  .tid = self->tid,
                  .start_ns = self->entered_ns,
                  .duration_ns = MAX (end_ns - self->entered_ns, 0) };

  for (IoExtra extra = IO_EXTRA_FD; extra < N_IO_EXTRAS; extra++)
    call.extras[extra].number = IO_UNKNOWN;
  call.extras[IO_EXTRA_CALL].text = self->syscall->name;
  if (self->syscall->fd != 0 || self->syscall->role & (SYSCALL_OPEN | SYSCALL_BY_PATH))
    call.extras[IO_EXTRA_FD].number = caller_get_fd (self);
  call.extras[IO_EXTRA_RESULT].number =
      result >= -LAST_RESTART_ERRNO && result <= -FIRST_RESTART_ERRNO ? -EINTR : result;
  if (self->syscall->role == SYSCALL_OPEN)
    describe_open (self, call.extras);
  else
    describe_range (self, call.extras);

  /* Peeked bytes are counted by the later call that consumes them. */
  if (self->syscall->role == SYSCALL_TRANSFER && self->arguments[self->syscall->flags] & MSG_PEEK)
    call.extras[IO_EXTRA_CALL].text = "peek";
  return call;
}

void
caller_forget_closed (const Caller *self, FileTable *table, int64_t time_ns)
{
  const uint64_t *arguments = self->arguments;
  const SyscallRole role = self->syscall->role;

  if (role == SYSCALL_CHDIR)
    file_table_forget (table, AT_FDCWD, AT_FDCWD, time_ns);
  else if (role == SYSCALL_DUP_ONTO && (int32_t) arguments[2] != (int32_t) arguments[1])
    file_table_forget (table, (int32_t) arguments[2], (int32_t) arguments[2], time_ns);
  else if (role == SYSCALL_CLOSE_RANGE && !(arguments[3] & RANGE_ONLY_MARKS))
    file_table_forget (table, (int32_t) MIN ((uint32_t) arguments[1], INT32_MAX),
                       (int32_t) MIN ((uint32_t) arguments[2], INT32_MAX), time_ns);
}

bool
caller_unshares_table (const Caller *self)
{
  const uint64_t flags = self->arguments[self->syscall->flags];

  return (self->syscall->role == SYSCALL_UNSHARE && flags & CLONE_FILES) ||
         (self->syscall->role == SYSCALL_CLOSE_RANGE && flags & RANGE_UNSHARES);
}

bool
caller_copies_descriptor (const Caller *self)
{
  const int command = (int) self->arguments[2];

  if (self->syscall->role == SYSCALL_FCNTL)
    return command == F_DUPFD || command == F_DUPFD_CLOEXEC;
  return self->syscall->role & (SYSCALL_DUP | SYSCALL_DUP_ONTO);
}
