/* Fetches what a binary lacks from the debuginfod servers in DEBUGINFOD_URLS. Use it from one thread. */
#pragma once

#include "lib/symbols/binary.h"
#include "lib/util/progress.h"

typedef struct Downloader Downloader;

/* Whether a server is named, in a build that can ask one. Any thread may call it. */
bool downloader_has_servers (void);

/* NULL if no server is named, or libdebuginfod is not installed. */
Downloader *downloader_new (void);
void downloader_free (Downloader *self);

/* Gives the binary the files that the servers have for it. */
void downloader_complete (Downloader *self, Binary *binary, Progress *progress);
