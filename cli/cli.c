#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/util/text.h"

/* A message may quote a file's contents, so control characters are escaped in each line. */
static void
print_message (const char *message)
{
  g_auto (GStrv) lines = g_strsplit (message, "\n", -1);

  for (size_t i = 0; lines[i] != NULL; i++)
    {
      g_autofree char *clean = text_clean (lines[i]);

      fprintf (stderr, "%s%s\n", i == 0 ? "stashprof-cli: " : "", clean != NULL ? clean : lines[i]);
    }
}

int
cli_fail (const GError *error)
{
  print_message (error->message);
  if (error->domain == G_OPTION_ERROR)
    fprintf (stderr, "`%s --help` lists the options.\n", g_get_prgname ());
  return error->domain == G_OPTION_ERROR || g_error_matches (error, STASHPROF_ERROR, STASHPROF_ERROR_USAGE)
             ? EXIT_USAGE
             : EXIT_FAILURE;
}

void
cli_warn (const char *format, ...)
{
  g_autofree char *message = NULL;
  va_list arguments;

  va_start (arguments, format);
  message = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  print_message (message);
}

int
cli_finish (void)
{
  g_autoptr (GError) error = NULL;

  if (fflush (stdout) == 0 && !ferror (stdout))
    return EXIT_SUCCESS;
  fail_errno (&error, "cannot write standard output");
  return cli_fail (error);
}

size_t
cli_get_width (void)
{
  struct winsize size;

  if (ioctl (STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
    return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

void
cli_print_json (const char *text)
{
  g_autofree char *json = text_json (text);

  fputs (json, stdout);
}

void
cli_print_member (const char *separator, const char *key, const char *text)
{
  fputs (separator, stdout);
  cli_print_json (key);
  fputs (": ", stdout);
  cli_print_json (text);
}

/* GLib's own --help leaves out the groups. */
static gboolean
print_help (G_GNUC_UNUSED const char *option,
            G_GNUC_UNUSED const char *value,
            gpointer context,
            G_GNUC_UNUSED GError **error)
{
  char *help = g_option_context_get_help (context, FALSE, NULL);

  g_print ("%s", help);
  g_free (help);
  exit (cli_finish ());
}

GOptionContext *
cli_new_context (const char *usage, const char *summary, const GOptionEntry *entries)
{
  const GOptionEntry help[] = {
    { "help", 'h', G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, print_help, "Show these options", NULL },
    { 0 },
  };
  GOptionContext *context = g_option_context_new (usage);
  g_autofree char *examples = cli_describe_examples ();

  g_option_context_set_summary (context, summary);
  g_option_context_set_description (context, examples);
  g_option_context_set_help_enabled (context, FALSE);
  g_option_context_set_main_group (context, g_option_group_new (NULL, NULL, NULL, context, NULL));
  if (entries != NULL)
    g_option_context_add_main_entries (context, entries, NULL);
  g_option_context_add_main_entries (context, help, NULL);
  return context;
}

GStrv
cli_parse (GOptionContext *context, GStrv arguments, GError **error)
{
  g_auto (GStrv) rest = g_strdupv (arguments);
  size_t first = 1;

  if (!g_option_context_parse_strv (context, &rest, error))
    return NULL;
  first += g_strcmp0 (rest[1], "--") == 0;
  return g_strdupv (rest + first);
}
