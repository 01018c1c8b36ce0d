/* Linked into test programs with the linker's --wrap, it keeps the files and traces that they make
 * and read as seeds, in $FUZZ_SEEDS/TARGET. */
#include "lib/formats/ftrace/trace-parser.h"
#include "tests/fuzz/targets.h"
#include "tests/support/stashprof-bytes.h"

enum
{
  MAX_SEED_BYTES = 16 << 10,
  MAX_SEEDS = 12, /* of one test, which may read thousands of variations */
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
Input *__real_input_new_for_bytes (const void *bytes, size_t size);
Input *__wrap_input_new_for_bytes (const void *bytes, size_t size);
void __real_trace_parser_add_line (const char *text, size_t length, gpointer data);
void __wrap_trace_parser_add_line (const char *text, size_t length, gpointer data);
uint64_t __real_trace_parser_finish (TraceParser *self);
uint64_t __wrap_trace_parser_finish (TraceParser *self);

static GString *trace;

static void
keep_seed (const char *target, const void *bytes, size_t size)
{
  static int n_seeds;

  if (size > MAX_SEED_BYTES || n_seeds++ >= MAX_SEEDS)
    return;

  g_autofree char *dir = g_build_filename (g_getenv ("FUZZ_SEEDS"), target, NULL);
  g_autofree char *name = g_compute_checksum_for_data (G_CHECKSUM_SHA1, bytes, size);
  g_autofree char *path = g_build_filename (dir, name, NULL);

  g_mkdir_with_parents (dir, 0755);
  g_file_set_contents_full (path, bytes, (gssize) size, G_FILE_SET_CONTENTS_NONE, 0644, NULL);
}

Input *
__wrap_input_new_for_bytes (const void *bytes, size_t size)
{
  g_autoptr (Input) input = __real_input_new_for_bytes (bytes, size);
  const Format *format = formats_detect (input, NULL);

  if (size > sizeof PERF_PIPE_HEADER && memcmp (bytes, PERF_PIPE_HEADER, sizeof PERF_PIPE_HEADER) == 0)
    keep_seed ("perf-records", (const char *) bytes + sizeof PERF_PIPE_HEADER,
               size - sizeof PERF_PIPE_HEADER);
  else if (format != NULL && format != &format_trace_text)
    keep_seed (format->name, bytes, size);
  if (format == &format_stashprof)
    {
      g_autoptr (GByteArray) tables = stashprof_unpack (bytes, size);

      keep_seed (format->name, tables->data, tables->len);
    }
  return __real_input_new_for_bytes (bytes, size);
}

void
__wrap_trace_parser_add_line (const char *text, size_t length, gpointer data)
{
  if (trace == NULL)
    trace = g_string_new (NULL);
  if (trace->len < MAX_SEED_BYTES / 4)
    g_string_append_c (g_string_append_len (trace, text, (gssize) length), '\n');
  __real_trace_parser_add_line (text, length, data);
}

uint64_t
__wrap_trace_parser_finish (TraceParser *self)
{
  if (trace != NULL)
    {
      keep_seed (strstr (trace->str, " # ") != NULL ? "trace-raw" : "trace-stacks", trace->str, trace->len);
      g_string_truncate (trace, 0);
    }
  return __real_trace_parser_finish (self);
}
/* NOLINTEND(bugprone-reserved-identifier) */
