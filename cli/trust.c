#include "cli/trust.h"

#include <stdio.h>

#include "cli/cli.h"
#include "lib/util/text.h"

static const char *const doubt_names[] = {
  [DOUBT_LOST] = "lost",       [DOUBT_STACKLESS] = "stackless", [DOUBT_BROKEN] = "broken",
  [DOUBT_UNNAMED] = "unnamed", [DOUBT_UNREAD] = "unread",       [DOUBT_TRACING] = "tracing"
};

/* Prints text starting at column `indent`, wrapped between words to fit the terminal. */
static void
print_wrapped (const char *text, size_t indent)
{
  const size_t width = cli_get_width ();
  g_auto (GStrv) words = g_strsplit (text, " ", -1);
  size_t column = indent;

  for (size_t i = 0; words[i] != NULL; i++)
    {
      const size_t length = text_get_width (words[i]);

      if (i > 0 && width > 0 && column + 1 + length > width)
        column = (size_t) printf ("\n%*s", (int) indent, "") - 1;
      else if (i > 0)
        column += (size_t) printf (" ");
      fputs (words[i], stdout);
      column += length;
    }
  putchar ('\n');
}

void
print_trust (const Trust *trust)
{
  g_autofree char *stacks = trust_describe_stacks (trust, 0);
  g_autofree char *shares =
      g_strdup_printf ("Trust: %.1f%% of samples lost; %s", trust->lost_percent, stacks);

  print_wrapped (shares, 0);
  for (guint i = 0; i < trust->doubts->len; i++)
    {
      const Doubt *doubt = &g_array_index (trust->doubts, Doubt, i);
      g_autofree char *text =
          g_strdup_printf ("%s%s%s. %s", doubt->module != NULL ? doubt->module : "",
                           doubt->module != NULL ? ": " : "", doubt->cause, doubt->remedy);

      print_wrapped (text, (size_t) printf ("%6.1f%% %-10s", doubt->percent, doubt_names[doubt->type]));
    }
}

void
print_trust_json (const Trust *trust)
{
  printf ("{\"lost_percent\": %.3f, \"broken_percent\": %.3f, \"unnamed_percent\": %.3f, "
          "\"stackless_percent\": %.3f, \"unread_percent\": %.3f, ",
          trust->lost_percent, trust->broken_percent, trust->unnamed_percent, trust->stackless_percent,
          trust->unread_percent);
  if (trust->was_traced)
    printf ("\"tracing_percent\": %.3f, \"most_tracing_percent\": %.3f, ", trust->tracing_percent,
            trust->most_tracing_percent);
  fputs ("\"doubts\": [", stdout);
  for (guint i = 0; i < trust->doubts->len; i++)
    {
      const Doubt *doubt = &g_array_index (trust->doubts, Doubt, i);

      printf ("%s\n    {\"type\": \"%s\", \"percent\": %.3f", i > 0 ? "," : "", doubt_names[doubt->type],
              doubt->percent);
      cli_print_member (", ", "module", doubt->module);
      if (doubt->language != NULL)
        cli_print_member (", ", "language", doubt->language);
      cli_print_member (", ", "cause", doubt->cause);
      cli_print_member (", ", "remedy", doubt->remedy);
      putchar ('}');
    }
  fputs ("]}", stdout);
}
