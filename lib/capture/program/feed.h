/* What a launched command says of itself: its marks and counters, and with `alloc`, its allocations. */
#pragma once

#include "lib/capture/feed.h"

extern const FeedType feed_program;
