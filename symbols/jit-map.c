#include "symbols/jit-map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#include "base/line-splitter.h"
#include "proc/task-stat.h"
#include "symbols/fields.h"
#include "symbols/file-access.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum
{
  CLOCK_SLACK_S = 2,
  MAX_MAP_BYTES = 1 << 30,
};

static char *
read_process_file (const char *directory, const char *name)
{
  g_autofree char *path = g_build_filename (directory, name, NULL);
  char *text = NULL;

  return g_file_get_contents (path, &text, NULL, NULL) ? text : g_strdup ("");
}

/* The last number on a line of /proc/PID/status. */
static int64_t
get_last_number (const char *status, const char *key, int64_t fallback)
{
  const char *line = strstr (status, key);

  if (line == NULL)
    return fallback;

  const char *last = memrchr (line, '\t', strcspn (line + 1, "\n") + 1);

  return last != NULL ? g_ascii_strtoll (last, NULL, 10) : fallback;
}

static int64_t
read_start_s (int32_t pid, int64_t fallback_s)
{
  g_autofree char *directory = g_strdup_printf ("/proc/%d", pid);
  g_autofree char *stat_text = read_process_file (directory, "stat");
  g_autofree char *uptime = read_process_file ("/proc", "uptime");
  TaskStat stat;

  if (!task_stat_parse (stat_text, &stat))
    return fallback_s;
  return time (NULL) - g_ascii_strtoll (uptime, NULL, 10) + stat.start_ticks / sysconf (_SC_CLK_TCK);
}

static bool
has_our_tmp (const char *root)
{
  g_autofree char *path = file_resolve_in_root (root, "/tmp");
  struct stat ours;
  struct stat theirs;

  return path != NULL && stat ("/tmp", &ours) == 0 && stat (path, &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

void
jit_owner_init_live (JitOwner *self, int32_t pid, int64_t since_s)
{
  g_autofree char *directory = file_find_process_dir (pid);

  *self = (JitOwner){ .pid = pid, .uid = geteuid (), .not_before_s = since_s - CLOCK_SLACK_S };
  if (directory == NULL)
    return;

  g_autofree char *status = read_process_file (directory, "status");
  g_autofree char *root = g_build_filename (directory, "root", NULL);

  /* The last are the pid in the innermost namespace, and the user that its files get. */
  self->pid = (int32_t) get_last_number (status, "\nNStgid:", pid);
  self->uid = (uid_t) get_last_number (status, "\nUid:", self->uid);
  self->not_before_s = read_start_s (pid, since_s) - CLOCK_SLACK_S;

  /* Our own way to /tmp outlasts the process. */
  if (!has_our_tmp (root))
    self->root = g_steal_pointer (&root);
}

void
jit_owner_init_recorded (JitOwner *self, int32_t pid, const char *sysroot)
{
  *self = (JitOwner){ .pid = pid, .root = g_strdup (sysroot), .uid = geteuid () };
}

void
jit_owner_clear (JitOwner *self)
{
  g_clear_pointer (&self->root, g_free);
}

int
jit_owner_open_map (const JitOwner *self)
{
  g_autofree char *directory = self->pid > 0 ? file_resolve_in_root (self->root, "/tmp") : NULL;

  if (directory == NULL)
    return -1;

  /* Anyone can put a file or a link in /tmp, and what we read ends up in the profile. */
  g_autofree char *path = g_strdup_printf ("%s/perf-%d.map", directory, self->pid);
  const int fd = file_open_regular (path, O_NOFOLLOW);
  struct stat status;

  if (fd >= 0 && (fstat (fd, &status) != 0 || (status.st_uid != self->uid && status.st_uid != 0) ||
                  status.st_nlink > 1 || status.st_mtime < self->not_before_s))
    {
      close (fd);
      return -1;
    }
  return fd;
}

/* START SIZE NAME, where the name may hold blanks. */
static void
read_line (const char *text, size_t length, gpointer data)
{
  SymbolTable *table = data;
  Cursor line = cursor_init (text, length, G_BYTE_ORDER);

  if (length >= strlen (BYTE_ORDER_MARK) && memcmp (text, BYTE_ORDER_MARK, strlen (BYTE_ORDER_MARK)) == 0)
    cursor_bytes (&line, strlen (BYTE_ORDER_MARK));

  TableSymbol symbol = { .start = field_next_hex (&line) };

  symbol.end = range_end (symbol.start, field_next_hex (&line));
  field_skip_blanks (&line);
  while (line.at < line.end && field_is_blank (line.end[-1]))
    line.end--;
  if (cursor_remaining (&line) == 0)
    return;
  symbol.name = symbol_table_keep_text (table, (const char *) line.at, cursor_remaining (&line));
  symbol_table_add (table, &symbol);
}

/* A checksum of the last lines that were taken. */
static uint32_t
sum_tail (const JitMap *self, int fd)
{
  uint8_t tail[256];
  const size_t size = MIN (sizeof tail, self->n_taken_bytes);
  const ssize_t length = pread (fd, tail, size, (off_t) (self->n_taken_bytes - size));

  return (uint32_t) crc32 (0, tail, MAX (length, 0));
}

bool
jit_map_read (JitMap *self, int fd)
{
  const uint64_t size = MIN (file_stamp_of (fd).size, MAX_MAP_BYTES);
  const uint32_t n_before = self->table.ranges.n_added;

  if (size == self->n_seen_bytes)
    return false;

  /* The JVM writes its map anew each time that it is asked. */
  if (sum_tail (self, fd) != self->tail_sum)
    self->n_taken_bytes = 0;

  g_autoptr (LineSplitter) lines = line_splitter_new (read_line, &self->table);
  char block[64 << 10];
  ssize_t length;

  for (uint64_t at = self->n_taken_bytes;
       at < size && (length = pread (fd, block, MIN (sizeof block, size - at), (off_t) at)) > 0; at += length)
    {
      const char *line_end = memrchr (block, '\n', length);

      line_splitter_feed (lines, block, length);
      if (line_end != NULL)
        self->n_taken_bytes = at + (line_end - block) + 1;
    }

  /* A line that is still being written is read again later, and then replaces this reading. */
  line_splitter_finish (lines);
  self->n_seen_bytes = size;
  self->tail_sum = sum_tail (self, fd);
  return self->table.ranges.n_added > n_before;
}
