/* The project's GError domain, for any thread. A message says what failed and why; an optional second line
 * says what to do. It starts in lower case, since the programs prefix their name. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define STASHPROF_ERROR (stashprof_error_quark ())

typedef enum
{
  STASHPROF_ERROR_FAILED,
  STASHPROF_ERROR_USAGE,       /* invalid arguments: exit status 2 */
  STASHPROF_ERROR_PERMISSION,  /* root, or another setting, would help */
  STASHPROF_ERROR_UNSUPPORTED, /* this kernel, build or format cannot do it */
  STASHPROF_ERROR_BUSY,        /* someone else is using it */
  STASHPROF_ERROR_DAMAGED,     /* input that breaks its format or one of our limits */
  STASHPROF_ERROR_CANCELLED,
} StashprofError;

GQuark stashprof_error_quark (void);

/* Sets `error` and returns false, for `return fail (...)`. */
bool fail (GError **error, StashprofError code, const char *format, ...) G_GNUC_PRINTF (3, 4);

/* The same with ": " and the text of `errno` appended, and the code chosen by `errno`. */
bool fail_errno (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);
