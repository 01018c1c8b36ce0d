/* Appends the tables of one .stashprof segment to a recording. Use it from one thread at a time, except that
 * nodes may be read concurrently with samples or namings. */
#pragma once

#include "lib/formats/stashprof/table.h"
#include "lib/model/joiner.h"
#include "lib/os/read-budget.h"

typedef struct Segment Segment;

/* Begins a part of the joiner, which outlives it. */
Segment *segment_new (Joiner *joiner);
void segment_free (Segment *self);

uint32_t segment_get_n_nodes (const Segment *self);

/* For a table whose id is known. On failure some of the rows before the bad one have been added. */
bool segment_read_table (Segment *self, Table *table, ReadBudget *budget, GError **error);
