/* glibc builds fstat() on the flag AT_EMPTY_PATH, which came with Linux 2.6.39. In a static program for x86,
 * the linker's --wrap sends glibc's internal call here, and this one uses the older system call. */
#ifdef __i386__
/* That call fills the `struct stat` with 64-bit times, which differs from the kernel's. */
#define _TIME_BITS 64 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define GLIBC_STAT "__fstatat64_time64"

#define stat kernel_stat
#define stat64 kernel_stat64
#include <asm/stat.h>
#undef stat
#undef stat64
#else
#define GLIBC_STAT "__fstatat64"
#endif

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef int StatFunc (int fd, const char *path, struct stat *status, int flags);

StatFunc real_stat __asm__("__real_" GLIBC_STAT);
StatFunc wrapped_stat __asm__("__wrap_" GLIBC_STAT);

#ifdef __i386__

/* glibc's macros would hide the kernel's members of these names. */
#undef st_atime
#undef st_mtime
#undef st_ctime

static int
stat_descriptor (int fd, struct stat *status)
{
  struct kernel_stat64 old;

  if (syscall (SYS_fstat64, fd, &old) < 0)
    return -1;
  *status = (struct stat){
    .st_dev = old.st_dev,
    .st_ino = old.st_ino,
    .st_mode = old.st_mode,
    .st_nlink = old.st_nlink,
    .st_uid = old.st_uid,
    .st_gid = old.st_gid,
    .st_rdev = old.st_rdev,
    .st_size = old.st_size,
    .st_blksize = old.st_blksize,
    .st_blocks = old.st_blocks,
    .st_atim = { .tv_sec = old.st_atime, .tv_nsec = old.st_atime_nsec },
    .st_mtim = { .tv_sec = old.st_mtime, .tv_nsec = old.st_mtime_nsec },
    .st_ctim = { .tv_sec = old.st_ctime, .tv_nsec = old.st_ctime_nsec },
  };
  return 0;
}

#else

static int
stat_descriptor (int fd, struct stat *status)
{
  return (int) syscall (SYS_fstat, fd, status);
}

#endif

int
wrapped_stat (int fd, const char *path, struct stat *status, int flags)
{
  if ((flags & AT_EMPTY_PATH) != 0 && path[0] == '\0' && fd >= 0)
    return stat_descriptor (fd, status);
  return real_stat (fd, path, status, flags);
}
