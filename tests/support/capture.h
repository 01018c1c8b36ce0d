/* Spells out a Sysprof capture byte by byte, in either byte order. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct
{
  GByteArray *bytes;
  bool is_big;
  guint frame_start;
} Capture;

/* It starts with its header. */
Capture capture_new (bool is_big);
void capture_clear (Capture *self);

void capture_set (Capture *self, guint at, uint64_t value, guint size);
void capture_put (Capture *self, uint64_t value, guint size);

/* Padded with NULs to `size`, and followed by at least one. */
void capture_put_text (Capture *self, const char *text, size_t size);

/* These stand around the body of a frame. */
void capture_begin (Capture *self, uint8_t type, int32_t pid, int64_t time_ns);
void capture_end (Capture *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Capture, capture_clear)
