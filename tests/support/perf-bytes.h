/* Makes perf.data by hand, in either byte order, without the writer, and shows what is read from it. */
#pragma once

#include "lib/formats/perf/perf-data.h"
#include "tests/support/testing.h"

typedef struct
{
  GByteArray *bytes;
  int byte_order;
  size_t record_start;
} PerfBytes;

PerfBytes perf_bytes_new (int byte_order);

/* Starts with the pipe layout's header. */
PerfBytes perf_bytes_new_pipe (int byte_order);
void perf_bytes_clear (PerfBytes *self);

void put_number (PerfBytes *self, uint64_t value, size_t size);
void put_pair (PerfBytes *self, uint32_t first, uint32_t second);
void put_word_array (PerfBytes *self, const uint64_t *words, size_t n_words);

#define put_words(self, ...)                                                                                 \
  put_word_array (self, (const uint64_t[]){ __VA_ARGS__ }, sizeof ((const uint64_t[]){ __VA_ARGS__ }) / 8)

/* With a NUL, padded to 8 bytes. */
void put_text (PerfBytes *self, const char *text);

/* The same after its length, as in features. */
void put_string (PerfBytes *self, const char *text);

/* PERF_ATTR_SIZE_VER5 bytes. */
void put_attr (PerfBytes *self, const PerfAttr *attr);

void begin_record (PerfBytes *self, uint32_t type, uint16_t misc);
void end_record (PerfBytes *self);
void put_attr_record (PerfBytes *self, const PerfAttr *attr, uint64_t id);

/* Reads the file, and gives a line for each sample, map, loss and symbol. */
const char *events_of (const PerfBytes *file);
bool gives_note (const PerfBytes *file, const char *text);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (PerfBytes, perf_bytes_clear)
