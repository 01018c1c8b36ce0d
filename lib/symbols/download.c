#include "lib/symbols/download.h"

#ifdef HAVE_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/symbols/binary-private.h"
#include "lib/symbols/debug-file.h"

typedef __typeof__ (debuginfod_find_debuginfo) *FindFunc;

/* libdebuginfod is loaded on demand, because it pulls in libcurl and would slow every start. */
struct Downloader
{
  debuginfod_client *client;
  __typeof__ (debuginfod_end) *end;
  FindFunc find_executable;
  FindFunc find_debuginfo;
};

/* For the progress callback, which gets only the client; asking that for user data would take another
 * dlsym(). Set only during a call into libdebuginfod. */
static _Thread_local Progress *watched;

static int
report_progress (G_GNUC_UNUSED debuginfod_client *client, long done, long total)
{
  if (done >= 0 && total > 0)
    progress_set (watched, done, total);
  return !progress_check (watched, NULL);
}

bool
downloader_has_servers (void)
{
  const char *urls = g_getenv (DEBUGINFOD_URLS_ENV_VAR);

  return urls != NULL && urls[0] != '\0';
}

Downloader *
downloader_new (void)
{
  /* Never closed: its dependencies cannot be unloaded safely. */
  void *library = downloader_has_servers () ? dlopen ("libdebuginfod.so.1", RTLD_LAZY) : NULL;

  if (library == NULL)
    return NULL;

  __typeof__ (debuginfod_begin) *begin = dlsym (library, "debuginfod_begin");
  __typeof__ (debuginfod_set_progressfn) *set_progress = dlsym (library, "debuginfod_set_progressfn");
  Downloader self = {
    .end = dlsym (library, "debuginfod_end"),
    .find_executable = dlsym (library, "debuginfod_find_executable"),
    .find_debuginfo = dlsym (library, "debuginfod_find_debuginfo"),
  };

  if (begin == NULL || set_progress == NULL || self.end == NULL || self.find_executable == NULL ||
      self.find_debuginfo == NULL || (self.client = begin ()) == NULL)
    return NULL;
  set_progress (self.client, report_progress);
  return g_memdup2 (&self, sizeof self);
}

void
downloader_free (Downloader *self)
{
  if (self == NULL)
    return;
  self->end (self->client);
  g_free (self);
}

/* libdebuginfod 0.188 caches a cancelled request as a miss (an empty file), and would not retry for ten
 * minutes. Delete that file. */
static void
forget_miss (const BuildId *id, const char *kind)
{
  g_autofree char *old_cache = g_build_filename (g_get_home_dir (), ".debuginfod_client_cache", NULL);
  g_autofree char *new_cache = g_build_filename (g_get_user_cache_dir (), "debuginfod_client", NULL);
  g_autofree char *hex = build_id_to_hex (id);
  const char *cache = g_getenv (DEBUGINFOD_CACHE_PATH_ENV_VAR);
  struct stat status;

  if (cache == NULL)
    cache = g_file_test (old_cache, G_FILE_TEST_EXISTS) ? old_cache : new_cache;

  g_autofree char *path = g_build_filename (cache, hex, kind, NULL);

  if (stat (path, &status) == 0 && status.st_size == 0)
    unlink (path);
}

/* The path of the file in the library's cache, or NULL. */
static char *
fetch (Downloader *self, FindFunc find, const BuildId *id, Progress *progress)
{
  g_autofree char *path = NULL;

  if (id->size == 0 || !progress_check (progress, NULL))
    return NULL;
  watched = progress;

  g_autoptr (ElfFile) file = elf_file_new_for_fd (find (self->client, id->bytes, id->size, &path));

  watched = NULL;
  if (!progress_check (progress, NULL))
    forget_miss (id, find == self->find_executable ? "executable" : "debuginfo");
  if (file == NULL)
    return NULL;

  /* The server may have sent the wrong file. */
  const BuildId received = elf_file_read_build_id (file);

  return build_id_matches (&received, id) ? g_steal_pointer (&path) : NULL;
}

void
downloader_complete (Downloader *self, Binary *binary, Progress *progress)
{
  const BuildId *id = binary_get_build_id (binary);
  g_autoptr (ElfFile) file = elf_file_open (binary);

  if (file == NULL)
    {
      g_autofree char *path = fetch (self, self->find_executable, id, progress);

      if (path == NULL)
        return;
      binary_adopt_file (binary, path);
      file = elf_file_open (binary);
    }
  if (file == NULL || elf_file_has_dwarf (file))
    return;

  g_autoptr (ElfFile) installed = debug_file_open (binary, file);

  if (installed != NULL && elf_file_has_dwarf (installed))
    return;

  g_autofree char *path = fetch (self, self->find_debuginfo, id, progress);
  g_autoptr (ElfFile) debug = elf_file_new_for_fd (file_open_regular (path, 0));

  if (debug == NULL)
    return;

  BuildId shared_id;

  /* debug_file_open_shared() will find the dwz file in the cache. */
  debug_file_read_shared_link (debug, &shared_id);
  g_free (fetch (self, self->find_debuginfo, &shared_id, progress));
  binary_adopt_debug_file (binary, path);
}

#else

bool
downloader_has_servers (void)
{
  return false;
}

Downloader *
downloader_new (void)
{
  return NULL;
}

void
downloader_free (G_GNUC_UNUSED Downloader *self)
{
}

void
downloader_complete (G_GNUC_UNUSED Downloader *self,
                     G_GNUC_UNUSED Binary *binary,
                     G_GNUC_UNUSED Progress *progress)
{
}

#endif
