/* late-map COMMAND...: calls getppid() seven times from generated code for x86-64, runs the command, and only
 * then lists the code, as Java does at its exit. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum
{
  N_CALLS = 7,
};

static int
list_code (const void *code, size_t size)
{
  char path[64];
  FILE *map;

  snprintf (path, sizeof path, "/tmp/perf-%d.map", (int) getpid ());
  map = fopen (path, "we");
  if (map == NULL)
    return EXIT_FAILURE;
  fprintf (map, "%jx %zx generated\n", (uintmax_t) (uintptr_t) code, size);
  return fclose (map) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int
main (int argc, char **argv)
{
  /* mov $SYS_getppid, %eax; syscall; ret */
  static const uint8_t bytes[] = { 0xb8, 0x6e, 0, 0, 0, 0x0f, 0x05, 0xc3 };
  void *code =
      mmap (NULL, sizeof bytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  void (*function) (void);

  if (argc < 2 || code == MAP_FAILED)
    return EXIT_FAILURE;
  memcpy (code, bytes, sizeof bytes);
  memcpy (&function, &code, sizeof function);
  for (int i = 0; i < N_CALLS; i++)
    function ();
  if (fork () == 0)
    _exit (execvp (argv[1], argv + 1));
  wait (NULL);
  return list_code (code, sizeof bytes);
}
