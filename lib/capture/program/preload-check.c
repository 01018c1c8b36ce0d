#include "lib/capture/program/preload-check.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/symbols/elf-file.h"
#include "lib/symbols/file-access.h"

enum
{
  MAX_PROGRAM_HEADERS = 256,
};

static bool
gains_rights (const char *path, const struct stat *status, uid_t uid)
{
  struct statvfs mount;

  if (statvfs (path, &mount) == 0 && mount.f_flag & ST_NOSUID)
    return false;
  return (status->st_mode & S_ISUID && status->st_uid != uid) ||
         (status->st_mode & S_ISGID && (uid != getuid () || status->st_gid != getgid ())) ||
         (uid != 0 && getxattr (path, "security.capability", NULL, 0) > 0);
}

static const char *
examine_elf (const char *path)
{
  g_autoptr (ElfFile) file = elf_file_new_for_fd (file_open_regular (path, 0));
  g_autofree char *name = g_path_get_basename (path);
  bool has_loader = g_str_has_prefix (name, "ld-"); /* the loader itself has no PT_INTERP */
  GElf_Phdr header;

  if (file == NULL)
    return NULL;
  for (int i = 0; i < MAX_PROGRAM_HEADERS && gelf_getphdr (elf_file_get_elf (file), i, &header) != NULL; i++)
    has_loader |= header.p_type == PT_INTERP;
  if (!has_loader)
    return "it is statically linked, so no library can intercept its malloc. Link it dynamically.";
  if (gelf_getclass (elf_file_get_elf (file)) != (sizeof (void *) == 8 ? ELFCLASS64 : ELFCLASS32))
    return "it has another word size than Stashprof's library. Record it with a Stashprof built like it.";
  return NULL;
}

char *
preload_check_program (const char *program, uid_t uid, bool lacks_variables)
{
  g_autofree char *path =
      strchr (program, '/') != NULL ? g_strdup (program) : g_find_program_in_path (program);
  const char *reason;
  struct stat status;

  if (path == NULL || stat (path, &status) < 0 || !S_ISREG (status.st_mode))
    return NULL;
  if (gains_rights (path, &status, uid))
    reason = "it is setuid or setgid, or has capabilities, so the loader ignores LD_PRELOAD. Record a plain "
             "copy of it, or record as its owner.";
  else
    reason = examine_elf (path);
  if (reason == NULL && lacks_variables)
    reason = "it was started without Stashprof's environment variables. Have its parent pass them on.";
  return reason != NULL ? g_strdup_printf ("No allocations of %s were recorded: %s", path, reason) : NULL;
}
