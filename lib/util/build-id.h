/* The build id of a binary. A zeroed struct means unknown. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum
{
  BUILD_ID_MAX_BYTES = 32,
};

typedef struct
{
  uint8_t size;
  uint8_t bytes[BUILD_ID_MAX_BYTES];
} BuildId;

/* Truncates an id longer than BUILD_ID_MAX_BYTES. */
BuildId build_id_from_bytes (const void *bytes, size_t size);

/* Unknown if `hex` is not an even number of hex digits. */
BuildId build_id_from_hex (const char *hex);

/* The caller frees it. "" for an unknown id. */
char *build_id_to_hex (const BuildId *self);

/* Whether both are known and the same. Trailing zeros do not count: old perf pads ids to 20 bytes. */
bool build_id_matches (const BuildId *a, const BuildId *b);
