/* The feed of counter tracks: the CPU use, frequency and memory use of the machine and of the target. */
#pragma once

#include "lib/capture/feed.h"

extern const FeedType feed_usage;
