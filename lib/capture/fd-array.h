/* A GArray of file descriptors that closes each one as it is removed. Any thread may call it. */
#pragma once

#include <glib.h>
#include <unistd.h>

static inline void
fd_array_close_element (gpointer element)
{
  close (*(const int *) element);
}

/* An element is an int, or a struct that starts with one. */
static inline GArray *
fd_array_new (guint element_size)
{
  GArray *fds = g_array_new (FALSE, FALSE, element_size);

  g_array_set_clear_func (fds, fd_array_close_element);
  return fds;
}
