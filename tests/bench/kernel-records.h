/* Makes the records of our eBPF timer from a recording of stack copies. Use it from one thread. */
#pragma once

#include "tests/bench/playlist.h"

/* Unwinds each sample, and replaces it with the record that the timer would have written. */
void kernel_records_replace_samples (Playlist *list);
