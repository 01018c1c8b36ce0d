/* Spells the names that the eBPF programs give to files and sockets. Any thread may call it. */
#pragma once

#include "bpf/io-record.h"
#include "lib/util/cursor.h"

/* Takes the bytes of a name, and writes it to `text`. Returns its characters, or NULL if it is unknown. */
const char *io_name_read (IoName name, Cursor *bytes, GString *text);
