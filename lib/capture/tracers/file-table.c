#include "lib/capture/tracers/file-table.h"

#include <fcntl.h>
#include <string.h>

#include "lib/capture/tracers/io-call.h"
#include "lib/os/maps.h"
#include "lib/os/thread.h"

typedef struct
{
  const FileTable *table;
  OpenFile *file;
  int64_t since_ns;
  bool is_made; /* we saw the call that made it */
  bool was_looked_up;
} Slot;

struct FileTable
{
  GHashTable *slots; /* by descriptor */
  const int64_t *now_ns;
  bool has_given_up;
};

OpenFile *
open_file_new (void)
{
  return g_rc_box_new0 (OpenFile);
}

OpenFile *
open_file_ref (OpenFile *self)
{
  return g_rc_box_acquire (self);
}

static void
open_file_clear (gpointer data)
{
  OpenFile *self = data;

  g_free (self->name);
  g_free (self->given);
  open_file_unref (self->directory);
}

void
open_file_unref (OpenFile *self)
{
  if (self != NULL)
    g_rc_box_release_full (self, open_file_clear);
}

int64_t
open_file_get_due_ns (const OpenFile *self)
{
  return self != NULL ? MAX (self->seen_ns, self->directory != NULL ? self->directory->seen_ns : 0) : 0;
}

static const char *
get_name (const OpenFile *self, int64_t now_ns)
{
  return self != NULL && self->seen_ns < now_ns ? self->name : NULL;
}

char *
open_file_get_path (const OpenFile *self, int64_t now_ns)
{
  if (self == NULL || get_name (self, now_ns) != NULL)
    return g_strdup (get_name (self, now_ns));
  return io_join_path (get_name (self->directory, now_ns), self->given);
}

static void
slot_free (gpointer data)
{
  Slot *slot = data;

  if (slot->was_looked_up && *slot->table->now_ns <= slot->file->seen_ns)
    g_clear_pointer (&slot->file->name, g_free);
  open_file_unref (slot->file);
  g_free (slot);
}

FileTable *
file_table_new (const int64_t *now_ns)
{
  FileTable *self = g_new0 (FileTable, 1);

  self->slots = g_hash_table_new_full (NULL, NULL, NULL, slot_free);
  self->now_ns = now_ns;
  return self;
}

void
file_table_free (FileTable *self)
{
  g_hash_table_unref (self->slots);
  g_free (self);
}

static Slot *
find_slot (const FileTable *self, int32_t fd)
{
  return g_hash_table_lookup (self->slots, GINT_TO_POINTER (fd));
}

static void
put_slot (FileTable *self, int32_t fd, OpenFile *file, bool is_made)
{
  if (self->has_given_up)
    return;

  const Slot slot = {
    .table = self, .file = open_file_ref (file), .since_ns = *self->now_ns, .is_made = is_made
  };

  g_hash_table_insert (self->slots, GINT_TO_POINTER (fd), g_memdup2 (&slot, sizeof slot));
}

FileTable *
file_table_fork (const FileTable *self, int64_t began_ns)
{
  FileTable *child = file_table_new (self->now_ns);
  GHashTableIter slots;
  gpointer fd;
  gpointer value;

  for (g_hash_table_iter_init (&slots, self->slots); g_hash_table_iter_next (&slots, &fd, &value);)
    {
      const Slot *slot = value;

      /* Skip descriptors seen only as arguments: they may not be open, and could later be different files in
       * parent and child. */
      if (slot->since_ns <= began_ns &&
          (slot->is_made || slot->file->given != NULL || get_name (slot->file, *self->now_ns) != NULL))
        put_slot (child, GPOINTER_TO_INT (fd), slot->file, false);
    }
  return child;
}

void
file_table_give_up (FileTable *self)
{
  g_hash_table_remove_all (self->slots);
  self->has_given_up = true;
}

OpenFile *
file_table_get (FileTable *self, int32_t fd)
{
  const Slot *slot = find_slot (self, fd);

  if (slot != NULL)
    return open_file_ref (slot->file);

  OpenFile *file = open_file_new ();

  put_slot (self, fd, file, false);
  return file;
}

void
file_table_set (FileTable *self, int32_t fd, OpenFile *file)
{
  put_slot (self, fd, file, true);
}

void
file_table_forget (FileTable *self, int32_t first_fd, int32_t last_fd)
{
  GHashTableIter slots;
  gpointer fd;

  if (first_fd == last_fd)
    g_hash_table_remove (self->slots, GINT_TO_POINTER (first_fd));
  else
    for (g_hash_table_iter_init (&slots, self->slots); g_hash_table_iter_next (&slots, &fd, NULL);)
      if (GPOINTER_TO_INT (fd) >= first_fd && GPOINTER_TO_INT (fd) <= last_fd)
        g_hash_table_iter_remove (&slots);
}

void
file_table_confirm_close (FileTable *self, int32_t fd)
{
  const Slot *slot = find_slot (self, fd);

  if (slot == NULL || !slot->is_made)
    file_table_forget (self, fd, fd);
}

void
file_table_look_up (FileTable *self, int32_t pid, int32_t tid, int32_t fd)
{
  Slot *slot = find_slot (self, fd);

  if (slot == NULL || slot->was_looked_up || slot->file->name != NULL)
    return;

  /* The thread may have ended, and only its working directory can be its own. */
  g_autofree char *link = fd == AT_FDCWD ? g_strdup_printf ("/proc/%d/task/%d/cwd", pid, tid)
                                         : g_strdup_printf ("/proc/%d/fd/%d", pid, fd);
  char *name = g_file_read_link (link, NULL);

  slot->was_looked_up = true;
  if (name == NULL)
    return;

  /* The file may have been deleted after the calls that get this name. */
  if (g_str_has_suffix (name, DELETED_SUFFIX) && !g_file_test (name, G_FILE_TEST_EXISTS))
    name[strlen (name) - strlen (DELETED_SUFFIX)] = '\0';
  slot->file->name = name;
  slot->file->seen_ns = clock_now_ns ();
}
