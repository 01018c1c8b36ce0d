#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"

static const struct
{
  const char *name;
  int (*run) (GStrv arguments);
  const char *summary;
} commands[] = {
  { "record", command_record, "Record the whole system, some processes or a command" },
  { "report", command_report, "Print a profile's functions, call tree or callers" },
  { "info", command_info, "Say what a profile holds and how far it can be trusted" },
  { "convert", command_convert, "Write a profile, or a part of it, in another format" },
  { "diff", command_diff, "Print what grew and shrank between two profiles" },
  { "merge", command_merge, "Join profiles of one machine or many" },
  { "doctor", command_doctor, "Say what each engine needs, and what is missing here" },
};

static void
print_usage (FILE *stream)
{
  fputs ("Usage: stashprof-cli COMMAND [OPTION...]\n\nA whole-system profiler for Linux.\n\nCommands:\n",
         stream);
  for (size_t i = 0; i < G_N_ELEMENTS (commands); i++)
    fprintf (stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
  fputs ("\nExamples:\n"
         "  stashprof-cli record -- make -j8\n"
         "  sudo stashprof-cli record -d 10\n"
         "  stashprof-cli report profile.stashprof --tree\n"
         "  stashprof-cli convert profile.stashprof -o flame.svg\n"
         "\n`stashprof-cli COMMAND --help` lists a command's options.\n",
         stream);
}

/* A file that took the number of a closed stream would get the messages. What stands in fails as a closed
 * stream does, and a command that we start does not inherit it. */
static bool
fill_closed_streams (void)
{
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    {
      const int flags = (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC;
      const int filled = fcntl (fd, F_GETFD) >= 0 ? fd : open ("/dev/null", flags);

      if (filled < 0)
        return false;
    }
  return true;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  if (!fill_closed_streams ())
    return EXIT_FAILURE;

  /* Numbers keep their point in every locale. A file size limit becomes an error from write(). */
  setlocale (LC_CTYPE, "");
  signal (SIGXFSZ, SIG_IGN);
  if (argc < 2)
    {
      print_usage (stderr);
      return EXIT_USAGE;
    }

  for (size_t i = 0; i < G_N_ELEMENTS (commands); i++)
    if (g_str_equal (argv[1], commands[i].name))
      {
        g_autofree char *name = g_strconcat ("stashprof-cli ", commands[i].name, NULL);

        g_set_prgname (name);
        return commands[i].run (argv + 1);
      }

  if (g_str_equal (argv[1], "--version"))
    puts ("stashprof-cli " PACKAGE_VERSION);
  else if (g_strv_contains ((const char *const[]){ "--help", "-h", "help", NULL }, argv[1]))
    print_usage (stdout);
  else
    fail (&error, STASHPROF_ERROR_USAGE, "there is no command \"%s\"\n`stashprof-cli --help` lists them.",
          argv[1]);
  return error != NULL ? cli_fail (error) : cli_finish ();
}
