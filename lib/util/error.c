#include "lib/util/error.h"

#include <errno.h>

GQuark
stashprof_error_quark (void)
{
  return g_quark_from_static_string ("stashprof-error-quark");
}

bool
fail (GError **error, StashprofError code, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_propagate_error (error, g_error_new_valist (STASHPROF_ERROR, code, format, arguments));
  va_end (arguments);
  return false;
}

static StashprofError
code_of_errno (int number)
{
  switch (number)
    {
    case EACCES:
    case EPERM:
      return STASHPROF_ERROR_PERMISSION;
    case EBUSY:
      return STASHPROF_ERROR_BUSY;
    case ENOSYS:
    case EOPNOTSUPP:
      return STASHPROF_ERROR_UNSUPPORTED;
    default:
      return STASHPROF_ERROR_FAILED;
    }
}

bool
fail_errno (GError **error, const char *format, ...)
{
  const int number = errno;
  g_autofree char *what = NULL;
  va_list arguments;

  va_start (arguments, format);
  what = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  return fail (error, code_of_errno (number), "%s: %s", what, g_strerror (number));
}
