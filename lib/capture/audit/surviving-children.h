/* The feed that tells which descendants still ran when the target's end ended the recording. */
#pragma once

#include "lib/capture/feed.h"

extern const FeedType feed_survivors;
