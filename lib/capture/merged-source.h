/* Makes one source of an engine's and the feeds beside it, with their events in time order. */
#pragma once

#include "lib/capture/feed.h"

/* It takes both. `engine` is NULL where the feeds record all that was asked for. */
Source *merged_source_new (Source *engine, GPtrArray *feeds);
