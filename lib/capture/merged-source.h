/* Merges an engine's source and the feeds into one source, in time order. For threads, see SourceClass. */
#pragma once

#include "lib/capture/feed.h"

/* Takes ownership of both. `engine` is NULL if the feeds record everything that was requested. */
Source *merged_source_new (Source *engine, GPtrArray *feeds);
