/* Writes a gzipped pprof message piece by piece: protobuf messages that follow each other read as one.
 * Use a stream from one thread. */
#pragma once

#include "lib/formats/pprof/pprof.h"
#include "lib/formats/pprof/pprof.pb-c.h"

typedef struct PprofStream PprofStream;

PprofStream *pprof_stream_new (Output *output);

/* Ends the compression too. */
void pprof_stream_free (PprofStream *self);

void pprof_stream_write (PprofStream *self, const Pprof__Profile *piece);

/* The index of a text, which is written if it is new. 0 for NULL. */
uint64_t pprof_stream_add_text (PprofStream *self, const char *text);

/* Writes one message of a repeated field of the profile. */
#define pprof_stream_add(self, field, message)                                                               \
  do                                                                                                         \
    {                                                                                                        \
      Pprof__Profile piece_ = PPROF__PROFILE__INIT;                                                          \
      __typeof__ (*piece_.field) item_ = (message);                                                          \
                                                                                                             \
      piece_.n_##field = 1;                                                                                  \
      piece_.field = &item_;                                                                                 \
      pprof_stream_write (self, &piece_);                                                                    \
    }                                                                                                        \
  while (0)
