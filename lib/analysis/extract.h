/* Copies a recording or a part of it, so that a writer needs to know nothing of selections.
 * Any thread may call these. The caller unrefs a recording that they return. */
#pragma once

#include "lib/analysis/selection.h"
#include "lib/model/joiner.h"

/* Copies every kind unless the selection names one. With transforms, the frames of the copy are names without
 * addresses. Folded plumbing is left out. Marks, counter values and losses are filtered by the time range
 * only. */
Recording *extract_selection (Recording *recording, const Selection *selection);

/* The processes, marks and counters of one host, with the host suffix removed from their names. Losses have
 * no host, so all are kept. For an unknown host, the error lists the hosts in the recording. */
Recording *extract_host (Recording *recording, const char *host, GError **error);

/* Copies everything but facts and notes into the part that the joiner has just begun. `kinds` gives the
 * destination kind for each kind of the recording, or ID_NONE to skip it. If the units differ, each sample
 * weighs one unit. */
void extract_into (Joiner *joiner, Recording *recording, const KindId *kinds);

/* The index of the kind's extra with that name and type, or ID_NONE. The search starts at index `first`. */
uint32_t extract_find_extra (const KindInfo *kind, const ExtraInfo *extra, uint32_t first);
