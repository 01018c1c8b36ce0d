/* What the tests of `io` share. */
#pragma once

#include "lib/analysis/file-calls.h"
#include "tests/support/traced.h"

#define WITH_EBPF "--unwind kernel"
#define WITHOUT_EBPF "--unwind dwarf"

/* Skips the test unless the eBPF programs load. */
void require_kernel_io (void);
bool has_used_ebpf (const Recording *recording);

/* The absolute path of a file in the working directory. Takes NULL. */
const char *path_of (const char *name);

/* `name` is NULL for the files that have none. Without eBPF it also matches a path that stayed relative, as
 * one does if the program has ended before the profiler could look in /proc. */
FileCalls calls_of (Recording *recording, const char *name);

#define assert_calls(recording, name, ...)                                                                   \
  do                                                                                                         \
    {                                                                                                        \
      const FileCalls expected_ = { __VA_ARGS__ };                                                           \
      const FileCalls found_ = calls_of (recording, name);                                                   \
      ck_assert_uint_eq (found_.n_calls, expected_.n_calls);                                                 \
      ck_assert_uint_eq (found_.n_errors, expected_.n_errors);                                               \
      ck_assert_uint_eq (found_.read_bytes, expected_.read_bytes);                                           \
      ck_assert_uint_eq (found_.written_bytes, expected_.written_bytes);                                     \
    }                                                                                                        \
  while (0)

/* A line for each system call: its name, the file's, and then flags, mode, offset, size and result, or "-".
 */
const char *list_calls (const Recording *recording);

/* Fails unless the recording has all that the workload `file-names` printed. */
void assert_file_names (Recording *recording, const char *printed);
