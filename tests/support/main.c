/* The main() of every test program. A program that has its own does not link this one. */
#include "tests/support/testing.h"

int
main (G_GNUC_UNUSED int argc, char **argv)
{
  return testing_run (argv[0]);
}
