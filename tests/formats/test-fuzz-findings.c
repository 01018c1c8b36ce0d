/* Replays what the fuzzers have found, through the functions that they ran. */
#include <stdio.h>

#include "tests/fuzz/targets.h"
#include "tests/support/random-recording.h"

/* The bytes end with their allocation, where a sanitizer sees a read past them. */
static void
replay (const FuzzTarget *target, const void *bytes, size_t size)
{
  g_autofree uint8_t *copy = g_memdup2 (bytes, size);

  target->run (copy, size, target->data);
}

/* A file is called TARGET.WHAT-IT-FOUND. A broken ELF file is gzipped, or packagers' tools trip on it. */
START_TEST (no_finding_comes_back)
{
  const char *path = source_path ("tests/fuzz/findings");
  g_autoptr (GDir) dir = g_dir_open (path, 0, NULL);
  int n_replayed = 0;

  for (const char *name; (name = g_dir_read_name (dir)) != NULL; n_replayed++)
    {
      const FuzzTarget *target = fuzz_targets_find (textf ("%.*s", (int) strcspn (name, "."), name));
      g_autofree char *bytes = NULL;
      size_t size;

      ck_assert_msg (target != NULL, "%s names no target", name);
      shell_output ("%s '%s/%s' > finding", g_str_has_suffix (name, ".gz") ? "zcat" : "cat", path, name);
      ck_assert (g_file_get_contents ("finding", &bytes, &size, NULL));
      printf ("%s\n", name);
      fflush (stdout);
      replay (target, bytes, size);
    }
  ck_assert_int_gt (n_replayed, 0);
}
END_TEST

START_TEST (every_format_has_a_target_and_every_target_takes_any_file)
{
  g_autoptr (Recording) recording = random_recording_new (1, RANDOM_ADDRESSES | RANDOM_MARKS);

  for (const Format *const *format = formats_get_all (); *format != NULL; format++)
    {
      g_autoptr (GByteArray) bytes = (*format)->write != NULL ? bytes_of (recording, *format) : NULL;

      ck_assert_msg ((*format)->read == NULL || *format == &format_trace_text ||
                         fuzz_targets_find ((*format)->name) != NULL,
                     "%s has no fuzz target", (*format)->name);
      for (const FuzzTarget *target = fuzz_targets; bytes != NULL && target->name != NULL; target++)
        replay (target, bytes->data, bytes->len);
    }
}
END_TEST
