/* Turns the frames of one Sysprof capture or stream into events. It knows nothing of files, and takes
 * the frames in the order given. Use it from one thread. */
#pragma once

#include "lib/formats/syscap/symbols.h"
#include "lib/formats/syscap/syscap.h"

typedef struct SyscapDecoder SyscapDecoder;

/* `sink` and `symbols`, which is NULL for a live stream, outlive the decoder. `jit_space` is for
 * syscap_jit_new(). The definition of a counter must come before its values, which get ids of the decoder's
 * own, from 0. */
SyscapDecoder *syscap_decoder_new (const EventSink *sink, SyscapSymbols *symbols, uint16_t jit_space);
void syscap_decoder_free (SyscapDecoder *self);

/* A frame that is damaged is counted as unparsed. Embedded files are left to the caller. */
void syscap_decoder_decode (SyscapDecoder *self, const SyscapFrame *frame);

/* The body of a SYSCAP_MAP; false if it is damaged. The path points into the frame. */
bool syscap_parse_map (const SyscapFrame *frame, EventMap *map);
