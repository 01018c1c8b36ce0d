/* The yardstick for the parser of raw trace text: it only scans each line, and builds nothing.
 * Usage: sscanf-loop FILE */
#include <stdio.h>

int
main (int argc, char **argv)
{
  FILE *file = argc == 2 ? fopen (argv[1], "r") : NULL;
  unsigned long long n_ends = 0;
  char line[256];

  if (file == NULL)
    {
      fputs ("Usage: sscanf-loop FILE\n", stderr);
      return 2;
    }
  while (fgets (line, sizeof line, file) != NULL)
    {
      int tid;
      int cpu;
      long long time_ns;
      long long numbers[3];

      if (sscanf (line, "%d %d %lld # %lld %lld %lld", &tid, &cpu, &time_ns, &numbers[0], &numbers[1],
                  &numbers[2]) == 6)
        n_ends += numbers[0] == 3;
    }
  fclose (file);
  printf ("%llu\n", n_ends);
  return 0;
}
