/* Lets a current glibc run on Linux 2.6.27 to 2.6.38, in a static program for x86-64. The linker's --wrap
 * sends two of glibc's own calls here. Its third need, a futex flag for timed waits and for joining threads,
 * is one that base/thread.h does without. */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Until glibc has started there is no stack guard, no errno, and none of its functions. */
#define BEFORE_LIBC __attribute__ ((no_stack_protector))

typedef int (*MainFunc) (int argc, char **argv, char **environment);
typedef int StartFunc (MainFunc func, int argc, char **argv, void *init, void *fini, void *unload, void *top);
typedef int StatFunc (int fd, const char *path, struct stat *status, int flags);

StartFunc real_start __asm__("__real___libc_start_main");
StartFunc wrapped_start __asm__("__wrap___libc_start_main");
StatFunc real_stat __asm__("__real___fstatat64");
StatFunc wrapped_stat __asm__("__wrap___fstatat64");

/* glibc makes fstat() of AT_EMPTY_PATH, which came with Linux 2.6.39. */
int
wrapped_stat (int fd, const char *path, struct stat *status, int flags)
{
  if ((flags & AT_EMPTY_PATH) != 0 && path[0] == '\0' && fd >= 0)
    return (int) syscall (SYS_fstat, fd, status);
  return real_stat (fd, path, status, flags);
}

static BEFORE_LIBC int64_t
call_kernel (int64_t number, int64_t first, int64_t second, int64_t third)
{
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
  return number;
}

/* NULL if the kernel gave no entry of that type. */
static BEFORE_LIBC Elf64_auxv_t *
find_auxiliary (char **environment, uint64_t type)
{
  while (*environment != NULL)
    environment++;
  for (Elf64_auxv_t *entry = (Elf64_auxv_t *) (environment + 1); entry->a_type != AT_NULL; entry++)
    if (entry->a_type == type)
      return entry;
  return NULL;
}

/* glibc takes its stack guard from AT_RANDOM, which came with Linux 2.6.29. The vector has no room for one
 * more entry, so that takes the place of AT_FLAGS, which nothing reads. */
BEFORE_LIBC int
wrapped_start (MainFunc func, int argc, char **argv, void *init, void *fini, void *unload, void *top)
{
  static uint8_t random_bytes[16];
  char **environment = argv + argc + 1;
  Elf64_auxv_t *spare = find_auxiliary (environment, AT_FLAGS);

  if (spare != NULL && find_auxiliary (environment, AT_RANDOM) == NULL)
    {
      const int64_t fd = call_kernel (SYS_open, (intptr_t) "/dev/urandom", O_RDONLY, 0);

      call_kernel (SYS_read, fd, (intptr_t) random_bytes, sizeof random_bytes);
      call_kernel (SYS_close, fd, 0, 0);
      *spare = (Elf64_auxv_t){ AT_RANDOM, { (uintptr_t) random_bytes } };
    }
  return real_start (func, argc, argv, init, fini, unload, top);
}
