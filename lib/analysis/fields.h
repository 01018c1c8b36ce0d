/* The fields that a sample has besides its stack and weight: the extras of its kind, in order, followed by
 * `error` for file calls. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/util/id-map.h"

typedef uint32_t FieldId;

#define FIELD_PATH "path"
#define FIELD_ERROR "error"
#define FIELD_COUNT "count" /* how many events a sample sums */

/* The value of a path that was not captured. */
#define FIELD_UNKNOWN "[unknown]"

/* Whether `kind` has the unit of `model` and starts with the same extras. The name alone proves nothing,
 * since a file may use it for anything. */
bool kind_is_like (const KindInfo *kind, const KindInfo *model);

/* A stack is no field. */
uint32_t fields_count (const KindInfo *kind);
const char *field_get_name (const KindInfo *kind, FieldId field);

/* ID_NONE if the kind has none of that name. */
FieldId field_find (const KindInfo *kind, const char *name);

/* Equal for equal values, given that their text is interned. */
uint64_t field_get_key (const KindInfo *kind, FieldId field, ExtraValue value);

/* The value as it is displayed and as conditions match it. The caller frees it. */
char *field_print (const KindInfo *kind, FieldId field, ExtraValue value);

/* "ENOENT". The caller frees it. */
char *error_print (int64_t number);
