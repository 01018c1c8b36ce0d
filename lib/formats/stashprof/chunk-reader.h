/* Takes the plain bytes of a segment's chunks into a recording, on two cores where a chunk is large: a second
 * thread adds its samples and namings while the caller goes on to the next. Use it from one thread, which
 * leaves the recording alone until it has waited. */
#pragma once

#include "lib/model/joiner.h"
#include "lib/os/read-budget.h"

typedef struct ChunkReader ChunkReader;

/* Begins a part of the joiner. That and the budget outlive it. */
ChunkReader *chunk_reader_new (Joiner *joiner, ReadBudget *budget);
void chunk_reader_free (ChunkReader *self);

/* Room for the next chunk's plain bytes. */
uint8_t *chunk_reader_make_room (ChunkReader *self, size_t size);

/* Reads what was put there. False once this chunk or an earlier one has been found damaged. */
bool chunk_reader_read (ChunkReader *self, uint64_t offset);

/* Returns when all has been added. Fails with the first damage, and gives the offset of its chunk. The chunks
 * before that one have been added whole. */
bool chunk_reader_wait (ChunkReader *self, uint64_t *offset, GError **error);
