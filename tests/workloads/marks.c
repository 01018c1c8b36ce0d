/* Writes marks, in the C that C++ also reads. Usage: marks N [resume-parent | many-names] */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "preload/stashprof-marks.h"

int
main (int argc, char **argv)
{
  const long n_marks = argc > 1 ? strtol (argv[1], NULL, 10) : 0;
  const char *how = argc > 2 ? argv[2] : "";
  const struct timespec nap = { 0, 20000000 };
  const int64_t begin = stashprof_mark_begin ();
  char text[2000];
  long i;

  nanosleep (&nap, NULL);
  memset (text, 'x', sizeof text);
  text[sizeof text - 1] = '\0';
  stashprof_mark_end (begin, NULL, "nap", text);
  stashprof_counter ("test", "level", 1.5);
  stashprof_counter ("test", "level", -2);

  for (i = 0; i < n_marks; i++)
    {
      snprintf (text, sizeof text, "%ld", i);
      stashprof_mark ("test", strcmp (how, "many-names") == 0 ? text : "tick", text);
    }
  if (strcmp (how, "resume-parent") == 0)
    kill (getppid (), SIGCONT);
#ifdef __cplusplus
  {
    const StashprofScope scope ("test", "scope");
  }
#endif
  printf ("%d %d\n", stashprof_is_recording (), getenv ("LD_PRELOAD") != NULL);
  return 0;
}
