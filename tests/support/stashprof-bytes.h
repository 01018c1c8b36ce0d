/* Puts bytes into the checksummed, compressed chunks of a .stashprof file, and takes them out again. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Between the tables of two segments. */
#define SEGMENT_BREAK                                                                                        \
  "\xff"                                                                                                     \
  "NEXT"                                                                                                     \
  "\xff"

GByteArray *stashprof_new_segment (void);
void stashprof_add_chunk (GByteArray *file, const char *tag, const void *tables, size_t size);

/* Of the first segment. */
void stashprof_set_minor_version (GByteArray *file, uint16_t minor);

/* A whole file, with one chunk of tables in each segment. */
GByteArray *stashprof_pack (const uint8_t *tables, size_t size);

/* The tables of the first segment, up to its first damage. */
GByteArray *stashprof_unpack (const uint8_t *file, size_t size);
