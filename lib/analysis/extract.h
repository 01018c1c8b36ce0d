/* Copies a recording or a part of it, so that a writer needs to know nothing of selections.
 * Any thread may call these. The caller unrefs a recording that they return. */
#pragma once

#include "lib/analysis/selection.h"
#include "lib/model/joiner.h"

/* With no kind named, it takes every kind. Transforms leave frames that are just names. Marks, counter
 * values and losses follow the time range alone. */
Recording *extract_selection (Recording *recording, const Selection *selection);

/* The processes, marks and counters of one host, without its name after theirs. Losses name no host, so
 * all are kept. It fails with the hosts that there are. */
Recording *extract_host (Recording *recording, const char *host, GError **error);

/* Copies all but the facts and notes, as the part that the joiner has just begun. `kinds` has, for each kind
 * of the recording, the one that takes its samples or ID_NONE. In another unit, each row weighs 1. */
void extract_into (Joiner *joiner, Recording *recording, const KindId *kinds);

/* The index of the kind's extra of that name and type, or ID_NONE. It looks at `first` first. */
uint32_t extract_find_extra (const KindInfo *kind, const ExtraInfo *extra, uint32_t first);
