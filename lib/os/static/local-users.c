/* To look up a user, a static glibc loads the modules that /etc/nsswitch.conf names. Those belong to the
 * machine's own glibc, and may crash in ours. Its reader of /etc/passwd and /etc/group is built in. */
#include <nss.h>

static __attribute__ ((constructor)) void
use_only_files (void)
{
  __nss_configure_lookup ("passwd", "files");
  __nss_configure_lookup ("group", "files");
  __nss_configure_lookup ("initgroups", "files");
}
