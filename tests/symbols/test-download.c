/* libdebuginfod against a server of the test's own on loopback, which serves the directory "served". */
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/os/thread.h"
#include "tests/support/names.h"

/* Returns a listening socket, and makes it the only debuginfod server in the environment. */
static int
listen_on_loopback (void)
{
  struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl (INADDR_LOOPBACK) };
  socklen_t size = sizeof address;
  const int fd = socket (AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

  ck_assert_int_eq (bind (fd, (struct sockaddr *) &address, size), 0);
  ck_assert_int_eq (listen (fd, 8), 0);
  ck_assert_int_eq (getsockname (fd, (struct sockaddr *) &address, &size), 0);
  g_setenv ("DEBUGINFOD_URLS", textf ("http://127.0.0.1:%d", ntohs (address.sin_port)), TRUE);
  g_setenv ("DEBUGINFOD_CACHE_PATH", absolute_path ("cache"), TRUE);
  g_setenv ("no_proxy", "*", TRUE);
  return fd;
}

static void
answer (int connection)
{
  char request[4096] = "";
  g_autofree char *body = NULL;
  gsize size = 0;

  if (read (connection, request, sizeof request - 1) <= 0)
    return;

  g_auto (GStrv) words = g_strsplit (request, " ", 3);
  g_autofree char *path = g_build_filename ("served", words[1], NULL);
  const int status = g_file_get_contents (path, &body, &size, NULL) ? 200 : 404;

  dprintf (connection, "HTTP/1.0 %d -\r\nContent-Length: %zu\r\n\r\n", status, size);
  send (connection, body, size, MSG_NOSIGNAL);
}

/* The server ends with the test. */
static void
start_server (void)
{
  const int listener = listen_on_loopback ();

  if (fork () != 0)
    return;
  prctl (PR_SET_PDEATHSIG, SIGKILL);
  for (int connection; (connection = accept (listener, NULL, NULL)) >= 0; close (connection))
    answer (connection);
  _exit (1);
}

static void
serve (const char *path, const char *id, const char *kind)
{
  shell_output ("install -D %s served/buildid/%s/%s", path, id, kind);
}

/* Builds "calls" and "stripped", and gives the binary of the second. */
static Binary *
prepare_stripped (const Lookup *lookup)
{
  build_calls ("gcc -O0 -g", "calls");
  shell_output ("strip -o stripped calls");
  return lookup_file (lookup, "stripped");
}

START_TEST (a_missing_binary_its_debug_file_and_its_dwz_file_are_fetched)
{
  g_auto (Lookup) lookup = lookup_init ((BinarySearch){ 0 });

  require_program ("dwz");
  build_calls ("gcc -O0 -g", "calls");
  shell_output ("cp calls copy && dwz -m shared -M /nowhere/shared calls copy && strip -o stripped calls");

  const char *id = build_id_text_of ("calls");
  const EventMap map = { .path = "/nowhere/calls", .build_id = build_id_from_hex (id) };
  Binary *binary = binary_store_get_file (lookup.store, &map, PID_UNKNOWN);
  const uint64_t offset = extent_of_symbol ("calls", "outer").offset + 32;

  serve ("stripped", id, "executable");
  serve ("calls", id, "debuginfo");
  serve ("shared", build_id_text_of ("shared"), "debuginfo");
  start_server ();
  ck_assert_str_eq (lookup_names (&lookup, binary, offset), "");
  ck_assert (symbolizer_download (lookup.symbolizer, binary, NULL));
  ck_assert_str_eq (lookup_names (&lookup, binary, offset), "outer;middle;inner");
  ck_assert (!symbolizer_download (lookup.symbolizer, binary, NULL));
}
END_TEST

START_TEST (another_build_from_the_server_is_not_used)
{
  g_auto (Lookup) lookup = lookup_init ((BinarySearch){ 0 });
  Binary *binary = prepare_stripped (&lookup);

  build_calls ("gcc -O1 -g", "other");
  serve ("other", build_id_text_of ("calls"), "debuginfo");
  start_server ();
  ck_assert (!symbolizer_download (lookup.symbolizer, binary, NULL));
  shell_output ("cmp other cache/*/debuginfo");
  ck_assert_str_eq (lookup_names (&lookup, binary, extent_of_symbol ("calls", "outer").offset), "?");
}
END_TEST

START_TEST (nothing_is_loaded_or_asked_unbidden)
{
  g_auto (Lookup) lookup = lookup_init ((BinarySearch){ 0 });
  Binary *binary = prepare_stripped (&lookup);
  const uint64_t offset = extent_of_symbol ("calls", "outer").offset;

  g_unsetenv ("DEBUGINFOD_URLS");
  ck_assert (!symbolizer_download (lookup.symbolizer, binary, NULL));

  struct pollfd listener = { .fd = listen_on_loopback (), .events = POLLIN };

  ck_assert_str_eq (lookup_names (&lookup, binary, offset), "?");
  ck_assert_int_eq (poll (&listener, 1, 0), 0);
  ck_assert_int_eq (run_shell ("grep libdebuginfod /proc/%d/maps", getpid ()).status, 1);
}
END_TEST

typedef struct
{
  struct pollfd listener;
  Progress progress;
} Stall;

static void
cancel_once_asked (gpointer data)
{
  Stall *stall = data;

  poll (&stall->listener, 1, -1);
  progress_cancel (&stall->progress);
}

START_TEST (waiting_for_a_silent_server_can_be_cancelled)
{
  g_auto (Lookup) lookup = lookup_init ((BinarySearch){ 0 });
  Binary *binary = prepare_stripped (&lookup);
  Stall stall = { .listener = { .fd = listen_on_loopback (), .events = POLLIN } };

  /* Longer than the test may take. */
  g_setenv ("DEBUGINFOD_TIMEOUT", "1000", TRUE);

  Worker *user = worker_start ("user", cancel_once_asked, &stall, NULL);

  ck_assert (!symbolizer_download (lookup.symbolizer, binary, &stall.progress));
  worker_join (user);

  /* The cancelled request is not remembered as a miss. */
  serve ("calls", build_id_text_of ("calls"), "debuginfo");
  start_server ();
  ck_assert (symbolizer_download (lookup.symbolizer, binary, NULL));
}
END_TEST
