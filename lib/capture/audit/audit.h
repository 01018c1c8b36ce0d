/* The feed that compares the samples of CPU time with the CPU time that the kernel counted, and reports
 * what is missing as LOSS_UNACCOUNTED. */
#pragma once

#include "lib/capture/feed.h"

extern const FeedType feed_audit;
