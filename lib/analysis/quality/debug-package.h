/* Names the package that holds a file's debug symbols, from dpkg's database. Any thread may call it. */
#pragma once

#define DPKG_LISTS_DIR "/var/lib/dpkg/info"

/* NULL if none of the packages with a likely name owns `path`. The caller frees the result. */
char *debug_package_find (const char *lists_dir, const char *path);
