/* A small recording that has every kind, with figures that can be worked out by hand. Times are in ms.
 *
 * The process `app` (10) has the threads `app` (10) and `helper` (11), and lasts for 2,000.
 *
 *   app     0 to  100  runs in main;compute
 *         100 to  300  sleeps in main;nap, woken by an interrupt at 290
 *         300 to  400  runs in main;compute
 *         400 to  450  is preempted in main;compute, by `rival`
 *         450 to 1950  sleeps in main;lock, in three pieces, woken by `helper`
 *   helper  0 to  500  is blocked in worker;load
 *         500 to 2000  runs in worker;crunch
 *
 * `load` opens /data, reads 4,096 and 100 bytes of it, and fails twice to open /missing; `save` writes 50
 * bytes to /log. `grow` allocates 3,000 bytes in 3 calls and frees 1,000 of them, and the kernel 192 in
 * `load`. The marks are `frame` from 100 to 300, `saved` at 600 and `done` at 1,000. */
#pragma once

#include "lib/model/recording.h"

Recording *every_kind_record (void);

/* The same as a file of our own. */
void every_kind_save (const char *path);
