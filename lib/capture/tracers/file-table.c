#include "lib/capture/tracers/file-table.h"

#include <string.h>

typedef struct
{
  OpenFile *file;
  int64_t since_ns;
  bool is_made; /* we saw the call that made it */
  bool was_looked_up;
} Slot;

struct FileTable
{
  GHashTable *slots;    /* by descriptor */
  int64_t forgotten_ns; /* when a descriptor was last forgotten */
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

char *
open_file_get_path (const OpenFile *self)
{
  if (self->name != NULL || self->given == NULL || self->given[0] == '\0')
    return g_strdup (self->name);

  const char *start = self->directory != NULL ? self->directory->name : NULL;

  if (self->given[0] == '/' || start == NULL || start[0] != '/')
    return g_strdup (self->given);

  /* After a symbolic link, ".." does not undo the name before it. */
  return strstr (self->given, "..") != NULL ? g_build_filename (start, self->given, NULL)
                                            : g_canonicalize_filename (self->given, start);
}

static void
slot_free (gpointer data)
{
  open_file_unref (((Slot *) data)->file);
  g_free (data);
}

FileTable *
file_table_new (int64_t time_ns)
{
  FileTable *self = g_new0 (FileTable, 1);

  self->slots = g_hash_table_new_full (NULL, NULL, NULL, slot_free);
  self->forgotten_ns = time_ns;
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
put_slot (FileTable *self, int32_t fd, OpenFile *file, int64_t time_ns, bool is_made)
{
  if (self->has_given_up)
    return;

  const Slot slot = { .file = open_file_ref (file), .since_ns = time_ns, .is_made = is_made };

  g_hash_table_insert (self->slots, GINT_TO_POINTER (fd), g_memdup2 (&slot, sizeof slot));
}

FileTable *
file_table_fork (const FileTable *self, int64_t began_ns, int64_t time_ns)
{
  FileTable *child = file_table_new (time_ns);
  GHashTableIter slots;
  gpointer fd;
  gpointer value;

  for (g_hash_table_iter_init (&slots, self->slots); g_hash_table_iter_next (&slots, &fd, &value);)
    {
      const Slot *slot = value;

      /* Skip descriptors seen only as arguments: they may not be open, and could later be different files in
       * parent and child. */
      if (slot->since_ns <= began_ns &&
          (slot->is_made || slot->file->name != NULL || slot->file->given != NULL))
        put_slot (child, GPOINTER_TO_INT (fd), slot->file, time_ns, false);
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
file_table_get (FileTable *self, int32_t fd, int64_t time_ns)
{
  const Slot *slot = find_slot (self, fd);

  if (slot != NULL)
    return open_file_ref (slot->file);

  OpenFile *file = open_file_new ();

  put_slot (self, fd, file, time_ns, false);
  return file;
}

void
file_table_set (FileTable *self, int32_t fd, OpenFile *file, int64_t time_ns)
{
  put_slot (self, fd, file, time_ns, true);
}

void
file_table_forget (FileTable *self, int32_t first_fd, int32_t last_fd, int64_t time_ns)
{
  GHashTableIter slots;
  gpointer fd;

  self->forgotten_ns = MAX (self->forgotten_ns, time_ns);
  if (first_fd == last_fd)
    g_hash_table_remove (self->slots, GINT_TO_POINTER (first_fd));
  else
    for (g_hash_table_iter_init (&slots, self->slots); g_hash_table_iter_next (&slots, &fd, NULL);)
      if (GPOINTER_TO_INT (fd) >= first_fd && GPOINTER_TO_INT (fd) <= last_fd)
        g_hash_table_iter_remove (&slots);
}

void
file_table_confirm_close (FileTable *self, int32_t fd, int64_t time_ns)
{
  const Slot *slot = find_slot (self, fd);

  if (slot == NULL || !slot->is_made)
    file_table_forget (self, fd, fd, time_ns);
}

bool
file_table_claim_look (FileTable *self, int32_t fd, const OpenFile *file)
{
  Slot *slot = find_slot (self, fd);

  if (slot == NULL || slot->file != file || slot->was_looked_up)
    return false;
  slot->was_looked_up = true;
  return true;
}

void
file_table_believe (FileTable *self, FdLookup *lookup)
{
  if (self->forgotten_ns <= lookup->from_ns)
    open_file_unref (file_table_get (self, lookup->fd, lookup->from_ns));

  const Slot *slot = find_slot (self, lookup->fd);

  if (slot != NULL && slot->since_ns <= lookup->from_ns && slot->file->name == NULL)
    slot->file->name = g_steal_pointer (&lookup->text);
}
