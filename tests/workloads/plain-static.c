/* Needs each thing of glibc's that old kernels lack, with nothing to get round it. Its status says which
 * failed: a crash at the start for AT_RANDOM, an abort for the futex flag, 1 for AT_EMPTY_PATH. */
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static void *
linger (void *data)
{
  pause ();
  return data;
}

int
main (void)
{
  struct stat status;
  pthread_t thread;

  pthread_create (&thread, NULL, linger, NULL);

  /* The thread never ends and the deadline has passed, so this makes one futex call and returns. */
  pthread_timedjoin_np (thread, NULL, &(struct timespec){ 0 });
  return fstat (STDOUT_FILENO, &status) < 0;
}
