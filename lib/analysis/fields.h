/* What a kind tells of each sample besides its stack and weight: its extras, in order, and for file calls
 * then `error`. Any thread may call these. */
#pragma once

#include "lib/event.h"
#include "lib/util/id-map.h"

typedef uint32_t FieldId;

#define FIELD_PATH "path"
#define FIELD_ERROR "error"
#define FIELD_COUNT "count" /* how many events a sample sums */

/* The value of a path that was missed. */
#define FIELD_UNKNOWN "[unknown]"

/* Whether it starts with the extras of `model` and has its unit. A file may hold anything under a name. */
bool kind_is_like (const KindInfo *kind, const KindInfo *model);

uint32_t fields_count (const KindInfo *kind);
const char *field_get_name (const KindInfo *kind, FieldId field);

/* ID_NONE if the kind has none of that name. */
FieldId field_find (const KindInfo *kind, const char *name);

/* Equal for equal values, given that their text is interned. */
uint64_t field_get_key (const KindInfo *kind, FieldId field, ExtraValue value);

/* As it is shown, and as a condition spells it. The caller frees it. */
char *field_print (const KindInfo *kind, FieldId field, ExtraValue value);

/* "ENOENT". The caller frees it. */
char *error_print (int64_t number);
