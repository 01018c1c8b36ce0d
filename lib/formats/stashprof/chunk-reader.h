/* Adds a segment's decompressed chunks to a recording. A worker thread adds the samples and namings of a
 * large chunk while the caller goes on to the next. Use it from one thread, which must not touch the
 * recording until chunk_reader_wait() returns. */
#pragma once

#include "lib/model/joiner.h"
#include "lib/os/read-budget.h"

typedef struct ChunkReader ChunkReader;

/* Begins a new part in `joiner`. Both arguments must outlive the reader. */
ChunkReader *chunk_reader_new (Joiner *joiner, ReadBudget *budget);
void chunk_reader_free (ChunkReader *self);

/* Returns a buffer to decompress the next chunk into. */
uint8_t *chunk_reader_make_room (ChunkReader *self, size_t size);

/* Parses that buffer; `offset` is the chunk's file offset. False if this or an earlier chunk is damaged. */
bool chunk_reader_read (ChunkReader *self, uint64_t offset);

/* Waits for the worker. On failure gives the first error and the file offset of its chunk. All earlier chunks
 * have been added completely. */
bool chunk_reader_wait (ChunkReader *self, uint64_t *offset, GError **error);
