/* Fetches what a binary lacks from the debuginfod servers in DEBUGINFOD_URLS. Use it from one thread. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/util/progress.h"

typedef struct Downloader Downloader;

/* Whether DEBUGINFOD_URLS is set and this build supports debuginfod. Any thread may call it. */
bool downloader_has_servers (void);

/* NULL if no server is named, or libdebuginfod is not installed. */
Downloader *downloader_new (void);
void downloader_free (Downloader *self);

/* Downloads the binary's file and debug file, where missing, and attaches them to it. */
void downloader_complete (Downloader *self, Binary *binary, Progress *progress);
