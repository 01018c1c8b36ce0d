/* Looks up in /proc what a process has open, and keeps the answers until the worker's events have reached
 * the time of each. Only then is it known whether the descriptor changed meanwhile.
 * Any thread may look; one thread takes. A look allocates only if more than 256 KiB of answers wait for the
 * taker: that is a small risk to later names, where dropping the answer would lose this one for sure. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Sightings Sightings;

typedef enum
{
  SIGHTING_FILE, /* `text` is the name of `fd`, which may be AT_FDCWD */
  SIGHTING_PATH, /* `text` was at `address` when an open of the thread failed; NULL if that cannot be told */
} SightingType;

typedef struct
{
  SightingType type;
  int32_t pid;
  int32_t tid;
  int32_t fd;
  uint64_t address;
  int64_t halted_ns; /* if the thread can change the path: since when it seemed not to have run; else 0 */
  int64_t from_ns;   /* it was so at some time between these two */
  int64_t to_ns;
  char *text;
} Sighting;

Sightings *sightings_new (void);
void sightings_free (Sightings *self);

/* Returns the time by which the answer, if there is one, can be taken. */
int64_t sightings_look_at_file (Sightings *self, int32_t pid, int32_t tid, int32_t fd);

/* The working directory and the first descriptors. */
void sightings_look_at_process (Sightings *self, int32_t pid);

/* Copies the text, and sets `to_ns`, which it returns. */
int64_t sightings_add (Sightings *self, Sighting sighting);

/* The earliest that was complete by `now_ns`. The caller frees its text. */
bool sightings_take (Sightings *self, int64_t now_ns, Sighting *sighting);
