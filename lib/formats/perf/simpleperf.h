/* Reads the symbols that Android's simpleperf embeds in its perf.data. They have link-time addresses, so they
 * are held until a map shows how to convert those to file offsets. Use it from one thread. */
#pragma once

#include "lib/event.h"
#include "lib/util/cursor.h"

typedef struct SimpleperfSymbols SimpleperfSymbols;

SimpleperfSymbols *simpleperf_symbols_new (EventSink sink);
void simpleperf_symbols_free (SimpleperfSymbols *self);

/* Parses FILES, or FILES2 with `is_protobuf`. Fails the cursor if the feature is damaged. */
void simpleperf_symbols_read_files (SimpleperfSymbols *self, Cursor *bytes, bool is_protobuf);

/* The kernel's symbols, which some files have in a record. */
void simpleperf_symbols_read_kallsyms (SimpleperfSymbols *self, Cursor text);

/* Emits the symbols of the mapped file, the first time. */
void simpleperf_symbols_see_map (SimpleperfSymbols *self, const EventMap *map);
