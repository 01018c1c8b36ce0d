/* Lets a current static glibc start on Linux 2.6.27 and 2.6.28 on x86. The linker's --wrap redirects
 * __libc_start_main() here. For glibc's other needs, see old-fstat.c, and lib/os/thread.h, which avoids the
 * futex flag that timed waits and pthread_join() use. */
#include <fcntl.h>
#include <link.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Until glibc has started there is no stack guard, no errno, and none of its functions. */
#define BEFORE_LIBC __attribute__ ((no_stack_protector))

typedef ElfW (auxv_t) Auxiliary;
typedef int (*MainFunc) (int argc, char **argv, char **environment);
typedef int StartFunc (MainFunc func, int argc, char **argv, void *init, void *fini, void *unload, void *top);

StartFunc real_start __asm__("__real___libc_start_main");
StartFunc wrapped_start __asm__("__wrap___libc_start_main");

static BEFORE_LIBC intptr_t
call_kernel (intptr_t number, intptr_t first, intptr_t second, intptr_t third)
{
#ifdef __i386__
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
#else
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
#endif
  return number;
}

/* NULL if the kernel gave no entry of that type. */
static BEFORE_LIBC Auxiliary *
find_auxiliary (char **environment, uintptr_t type)
{
  while (*environment != NULL)
    environment++;
  for (Auxiliary *entry = (Auxiliary *) (environment + 1); entry->a_type != AT_NULL; entry++)
    if (entry->a_type == type)
      return entry;
  return NULL;
}

/* glibc takes its stack guard from AT_RANDOM, which came with Linux 2.6.29. The auxiliary vector cannot grow,
 * so AT_RANDOM overwrites AT_FLAGS, which nothing reads. */
BEFORE_LIBC int
wrapped_start (MainFunc func, int argc, char **argv, void *init, void *fini, void *unload, void *top)
{
  static uint8_t random_bytes[16];
  char **environment = argv + argc + 1;
  Auxiliary *spare = find_auxiliary (environment, AT_FLAGS);

  if (spare != NULL && find_auxiliary (environment, AT_RANDOM) == NULL)
    {
      const intptr_t fd = call_kernel (SYS_open, (intptr_t) "/dev/urandom", O_RDONLY, 0);

      call_kernel (SYS_read, fd, (intptr_t) random_bytes, sizeof random_bytes);
      call_kernel (SYS_close, fd, 0, 0);
      *spare = (Auxiliary){ AT_RANDOM, { (uintptr_t) random_bytes } };
    }
  return real_start (func, argc, argv, init, fini, unload, top);
}
