/* Loads ./small.so and ./large.so in turn, for a third of a second of CPU time, and fails unless both get the
 * same address. With -DFRAME_BYTES=N this is such a library. Only the sizes of their frames differ. */

#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__ ((noinline, used))

typedef void Plugin (void (*callback) (void));

#ifdef FRAME_BYTES

Plugin plugin;

void
plugin (void (*callback) (void))
{
  volatile char room[FRAME_BYTES];

  room[0] = 1;
  callback ();
  room[0]++;
}

#else

static KEEP void
spin (void)
{
  for (volatile int i = 0; i < 1000000; i++)
    continue;
}

static KEEP Plugin *
use_library (const char *path)
{
  void *library = dlopen (path, RTLD_NOW);
  Plugin *plugin = library != NULL ? (Plugin *) dlsym (library, "plugin") : NULL;

  if (plugin == NULL)
    exit (EXIT_FAILURE);
  plugin (spin);
  dlclose (library);
  return plugin;
}

int
main (void)
{
  while (clock () < CLOCKS_PER_SEC / 3)
    if (use_library ("./small.so") != use_library ("./large.so"))
      return EXIT_FAILURE;
  return EXIT_SUCCESS;
}

#endif
