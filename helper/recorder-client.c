#include "helper/recorder-client.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/formats/stashprof/reader.h"
#include "lib/ingest/intake.h"
#include "lib/os/own-files.h"
#include "lib/os/thread.h"

#define NOT_STARTED "recording this needs root, and "

enum
{
  PKEXEC_DISMISSED = 126,
  PKEXEC_FAILED = 127,
  MAX_STDERR_BYTES = 2000,
};

struct RecorderClient
{
  const MachineOptions *machine;
  GPid pid; /* reaped only in recorder_client_free(), so that the pid cannot be reused */
  int order_fd;
  int stderr_fd;
  Input *stream;
  RunState *run; /* of the last recording, once it has been read */
  atomic_bool was_stopped;

  pthread_mutex_t lock;
  Recording *recording;
};

static GStrv
make_command (const RecordOptions *options, GError **error)
{
  g_autofree char *pkexec = g_find_program_in_path ("pkexec");
  g_autoptr (GError) problem = NULL;
  g_autofree char *recorder = own_file_find (OWN_FILE_RECORDER, &problem);
  g_auto (GStrv) arguments = request_to_arguments (options);
  g_autoptr (GStrvBuilder) command = g_strv_builder_new ();

  if (pkexec == NULL || recorder == NULL)
    {
      fail (error, STASHPROF_ERROR_PERMISSION, NOT_STARTED "%s\nInstall it, or run Stashprof with sudo.",
            pkexec == NULL ? "polkit's pkexec is not installed" : problem->message);
      return NULL;
    }
  g_strv_builder_add (command, pkexec);

  /* pkexec's own agent would prompt on a terminal that nobody is watching. */
  g_strv_builder_add (command, "--disable-internal-agent");
  g_strv_builder_add (command, recorder);
  for (size_t i = 0; arguments[i] != NULL; i++)
    g_strv_builder_add (command, arguments[i]);
  return g_strv_builder_end (command);
}

RecorderClient *
recorder_client_new (const RecordOptions *options, const MachineOptions *machine, GError **error)
{
  g_auto (GStrv) command = make_command (options, error);
  RecorderClient self = { .machine = machine, .lock = PTHREAD_MUTEX_INITIALIZER };
  int orders[2];
  int stream_fd;

  if (command == NULL)
    return NULL;

  /* A socket rather than a pipe, so that sending to a dead recorder raises no SIGPIPE. */
  if (socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, orders) < 0)
    {
      fail_errno (error, "cannot start the recorder");
      return NULL;
    }

  const bool is_started = g_spawn_async_with_pipes_and_fds (
      NULL, (const char *const *) command, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES, NULL,
      NULL, orders[1], -1, -1, NULL, NULL, 0, &self.pid, NULL, &stream_fd, &self.stderr_fd, error);

  close (orders[1]);
  if (!is_started)
    {
      close (orders[0]);
      return NULL;
    }
  self.order_fd = orders[0];
  self.stream = input_new_for_fd (stream_fd, NULL);
  return g_memdup2 (&self, sizeof self);
}

void
recorder_client_free (RecorderClient *self)
{
  if (self == NULL)
    return;
  recorder_client_order (self, ORDER_STOP);
  close (self->order_fd);
  close (self->stderr_fd);
  input_free (self->stream);
  TEMP_FAILURE_RETRY (waitpid (self->pid, NULL, 0));
  run_state_unref (self->run);
  recording_unref (self->recording);
  g_free (self);
}

void
recorder_client_order (RecorderClient *self, Order order)
{
  g_autofree char *line = g_strconcat (order_get_word (order), "\n", NULL);

  send (self->order_fd, line, strlen (line), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (order != ORDER_STOP)
    return;
  self->was_stopped = true;
  shutdown (self->order_fd, SHUT_WR);

  /* Cancels the password prompt. Once the recorder runs as root, we may not signal it. */
  HOLD_LOCK (&self->lock);
  if (self->recording == NULL)
    kill (self->pid, SIGTERM);
}

Recording *
recorder_client_get_recording (RecorderClient *self)
{
  HOLD_LOCK (&self->lock);
  return self->recording != NULL ? recording_ref (self->recording) : NULL;
}

static void
begin_recording (RecorderClient *self)
{
  g_autoptr (Recording) old = NULL;

  HOLD_LOCK (&self->lock);
  old = self->recording;
  self->recording = recording_new ();
}

static bool
read_stream (RecorderClient *self, GError **error)
{
  size_t size;

  for (input_peek (self->stream, 1, &size); size > 0; input_peek (self->stream, 1, &size))
    {
      begin_recording (self);
      if (!stashprof_read_segment (self->stream, self->recording, error))
        return false;
      if (stashprof_was_cut (self->recording))
        break;
    }
  return input_check (self->stream, error);
}

static char *
read_stderr (const RecorderClient *self)
{
  g_autoptr (GString) text = g_string_new (NULL);
  char bytes[MAX_STDERR_BYTES];

  for (ssize_t size; (size = TEMP_FAILURE_RETRY (read (self->stderr_fd, bytes, sizeof bytes))) > 0;)
    g_string_append_len (text, bytes, MIN (size, MAX_STDERR_BYTES - (ssize_t) text->len));
  return g_strstrip (g_strdup (text->str));
}

/* pkexec uses one exit status for most failures, so match its messages, which it does not translate. */
static bool
explain_refusal (int status, const char *message, GError **error)
{
  if (status == PKEXEC_DISMISSED)
    return fail (error, STASHPROF_ERROR_PERMISSION, NOT_STARTED "no password was given");
  if (strstr (message, "Not authorized") != NULL)
    return fail (error, STASHPROF_ERROR_PERMISSION,
                 NOT_STARTED "polkit refused\nIt takes an administrator's password, or a rule that allows "
                             "org.stashprof.record.");
  if (strstr (message, "No authentication agent") != NULL)
    return fail (error, STASHPROF_ERROR_PERMISSION,
                 NOT_STARTED "nothing here can ask for a password\n"
                             "Start your desktop's polkit agent, or run Stashprof with sudo.");
  return fail (error, STASHPROF_ERROR_PERMISSION, NOT_STARTED "polkit cannot be asked\n%s", message);
}

static bool
check_exit_status (const RecorderClient *self, GError **error)
{
  g_autofree char *message = read_stderr (self);
  siginfo_t info = { 0 };

  TEMP_FAILURE_RETRY (waitid (P_PID, (id_t) self->pid, &info, WEXITED | WNOWAIT));
  if (self->recording == NULL && self->was_stopped)
    return fail (error, STASHPROF_ERROR_CANCELLED, "cancelled");
  if (info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED)
    return fail (error, STASHPROF_ERROR_FAILED, "the recorder was ended by a signal: %s%s",
                 g_strsignal (info.si_status),
                 self->recording != NULL ? "\nThe samples received until then are kept." : "");
  if (info.si_status == PKEXEC_DISMISSED || info.si_status == PKEXEC_FAILED)
    return explain_refusal (info.si_status, message, error);
  return (info.si_status == 0 && self->recording != NULL) ||
         fail (error, STASHPROF_ERROR_FAILED, "%s", message[0] != '\0' ? message : "the recorder failed");
}

bool
recorder_client_read (RecorderClient *self, GError **error)
{
  const bool is_read = read_stream (self, error);

  /* Closing the pipe makes the recorder exit, even if a damaged stream ended the reading early. */
  g_clear_pointer (&self->stream, input_free);
  if (self->recording != NULL)
    {
      self->run = run_state_new (self->machine, false);

      g_autoptr (Intake) intake =
          intake_new (self->run, self->recording, &(IntakeSetup){ .brings_names = true });

      intake_finish (intake, NULL);
    }
  return check_exit_status (self, is_read ? error : NULL) && is_read;
}

RunState *
recorder_client_get_run_state (const RecorderClient *self)
{
  return self->run;
}
