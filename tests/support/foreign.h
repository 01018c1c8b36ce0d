/* Checks that the tests of several file formats share. */
#pragma once

#include "tests/support/random-recording.h"

/* Text with ' for ", so that JSON is legible in C. It lasts as long as the test. */
const char *json_text (const char *text);

Recording *recording_from_text (const char *text);

/* Reading `text` fails, and the message holds `reason`. */
void assert_refused (const char *text, const char *reason);

/* `text` gives the same stacks with CRLF, a byte-order mark, as UTF-16, with blank lines, with a header
 * above it and with no final line end. */
void assert_reads_in_any_spelling (const char *text);

/* For many seeds, a random recording has the same stacks and weights of `kind` after a round trip. */
void assert_round_trips (const Format *format, RandomFeatures features, const char *kind);

/* A format of plain samples gives back the name, the unit and the weights of a kind with a fixed period. */
void assert_keeps_kind_and_weights (const Format *format);

/* The weight of a kind (NULL for the default); 0 if there is no such kind. */
uint64_t weight_of (const Recording *recording, const char *kind);

/* A file in `format`, cut at many places after its first `head_bytes`, gives a note and ever more of its
 * samples, each with a stack that the whole file has. */
void assert_cuts_give_what_is_whole (const Format *format, RandomFeatures features, size_t head_bytes);
