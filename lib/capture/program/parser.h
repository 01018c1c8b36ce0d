/* Parses the records of profiled programs into events. It is safe on any input, and opens no files. Use it
 * from one thread. */
#pragma once

#include "lib/event.h"

typedef struct ProgramParser ProgramParser;

typedef struct
{
  const char *strings; /* the buffer's string table, which may change while it is read; or NULL */
  size_t strings_size;
  int64_t start_ns;    /* no record is earlier */
  bool tells_of_tasks; /* emits forks, execs and exits, since no engine does */

  /* May be NULL. A writer is about to run `program`, with or without the variables that load the library. */
  void (*on_program) (const char *program, bool lacks_variables, const EventSink *sink, gpointer data);
  gpointer data;
} ProgramParserSetup;

/* Consecutive records, as ring_reader_read() returns them. */
typedef struct
{
  const uint8_t *bytes;
  size_t size;
  int64_t read_ns; /* no record is later */
} RecordRun;

/* A process that has sent allocations. */
typedef struct
{
  uint32_t id;
  int32_t pid;
} WriterName;

ProgramParser *program_parser_new (const ProgramParserSetup *setup);
void program_parser_free (ProgramParser *self);

/* Emits the events up to a time, and removes their records from `run`. Returns the time of the first
 * remaining record, or INT64_MAX. Invalid records are counted as LOSS_UNPARSED. */
int64_t program_parser_parse (ProgramParser *self, RecordRun *run, int64_t until_ns, const EventSink *sink);

bool program_parser_has_met_writer (const ProgramParser *self);

/* The writers that have not ended and whose pid is known, as WriterName. The caller frees the array. */
GArray *program_parser_list_writers (const ProgramParser *self);

/* Call it when a writer's process is gone and all its records have been parsed. */
void program_parser_end_writer (ProgramParser *self, uint32_t id, const EventSink *sink);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (ProgramParser, program_parser_free)
