/* Checks the rows of real binaries against the tables as readelf interprets them. */

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/unwind/rows.h"
#include "lib/util/sort.h"
#include "tests/support/testing.h"

/* Indexed by DWARF register number. */
static const char *const register_names[] = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8",
                                              "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "ra" };

/* Turns readelf's output into a line for each row: "START END IS_SIGNAL CFA NAME=PLACE...", with no register
 * that is undefined or unchanged. A function that has no rows of its own gets the row of its CIE. */
static const char script[] =
    "function flush(end) { if (row != \"\" && start != end) print start, end, signal[cie], row; row = \"\" }"
    "$4 == \"CIE\" { flush(last); cie = $1; signal[cie] = $5 ~ /S/; is_common = 1; next }"
    "$4 == \"FDE\" { flush(last); cie = substr($5, 5); split(substr($6, 4), range, /\\.\\./);"
    "  start = range[1] \"\"; last = range[2] \"\"; row = first[cie]; is_common = 0; next }"
    "$1 == \"LOC\" { split($0, names); next }"
    "length($1) == 16 { gsub(/ \\([a-z0-9]*\\)/, \"\"); text = $2 \" \";"
    "  for (i = 3; i <= NF; i++) if ($i != \"u\" && $i != \"s\") text = text names[i] \"=\" $i \" \";"
    "  if (is_common) first[cie] = text; else { flush($1 \"\"); start = $1 \"\"; row = text } }"
    "END { flush(last) }";

static bool
has_slot (const char *text, uint8_t number, uint8_t slot)
{
  char place[32];

  g_snprintf (place, sizeof place, slot != 0 ? " %s=c-%d " : " %s=", register_names[number], slot * 8);
  return (strstr (text, place) != NULL) == (slot != 0);
}

/* `text` starts with the CFA. */
static bool
agrees (const UnwindRow *row, bool is_signal, const char *text)
{
  const Rule rule = row != NULL ? row->rule : (Rule){ .type = RULE_NONE };
  char cfa[32];

  if (strstr (text, " ra=") == NULL)
    return rule.type == RULE_OUTERMOST;
  if (is_signal)
    return rule.type == RULE_SIGNAL;
  if (rule.type == RULE_DWARF)
    return g_regex_match_simple ("exp|=r|=c\\+|rsp=", text, 0, 0);
  if (rule.type != RULE_OFFSETS)
    return false;
  for (size_t i = 0; i < N_PRESERVED_REGISTERS; i++)
    if (!has_slot (text, processor_x86_64.preserved[i], rule.slots[i]))
      return false;
  g_snprintf (cfa, sizeof cfa, "%s+%d ", register_names[rule.cfa_register], rule.cfa_offset);
  return g_str_has_prefix (text, cfa) && has_slot (text, processor_x86_64.link, rule.return_slot);
}

/* Checks each of readelf's rows against the whole binary's rows and against a look-up, and that ours cover no
 * other byte. Returns how many rows there are. */
static guint
check_rows (const char *path)
{
  g_autoptr (ElfFile) file = elf_file_new_for_fd (open (path, O_RDONLY | O_CLOEXEC));
  g_autoptr (GPtrArray) frames = g_ptr_array_new_with_free_func (free);
  RowTable table = { &processor_x86_64, file, elf_file_begin_eh_frame (file), frames, NULL };
  g_auto (GStrv) lines = g_strsplit (
      shell_output ("readelf --debug-dump=frames-interp,no-follow-links %s | awk '%s'", path, script), "\n",
      -1);
  uint64_t unmatched_bytes = 0;
  uint64_t bias = 0;
  struct stat status;

  ck_assert_int_eq (stat (path, &status), 0);

  g_autoptr (GArray) rows = row_table_get_rows (&table, 0, (uint64_t) status.st_size);

  const UnwindRow *all = &g_array_index (rows, UnwindRow, 0);

  ck_assert (rows->len > 0 && elf_file_get_address (file, all->offset, &bias));
  bias -= all->offset;
  for (guint i = 0; i < rows->len; i++)
    unmatched_bytes += all[i].size;
  for (char **line = lines; *line != NULL && **line != '\0'; line++)
    {
      char *text = *line;
      const uint64_t start = g_ascii_strtoull (text, &text, 16) - bias;
      const uint64_t end = g_ascii_strtoull (text, &text, 16) - bias;
      const bool is_signal = g_ascii_strtoull (text, &text, 16) != 0;
      const UnwindRow *row = &all[MAX (sorted_count_up_to (rows, start), 1) - 1];

      /* The last byte first, so that the second look-up has to insert a row before another. */
      if (row->offset != start || row->size != end - start || !agrees (row, is_signal, text + 1) ||
          !agrees (row_table_find (&table, end - 1), is_signal, text + 1) ||
          !agrees (row_table_find (&table, start), is_signal, text + 1) ||
          !agrees (row_table_find (&table, (start + end) / 2), is_signal, text + 1))
        ck_abort_msg ("%s: our row differs from %s", path, *line);
      unmatched_bytes -= end - start;
    }
  ck_assert_uint_eq (unmatched_bytes, 0);
  row_table_clear (&table);
  dwarf_cfi_end (table.cfi);
  return rows->len;
}

static guint
check_program (const char *flags)
{
  shell_output ("cc -pthread -O2 %s %s -o stacks", flags, source_path ("tests/workloads/stacks.c"));
  return check_rows ("stacks");
}

START_TEST (the_c_library_has_readelfs_rows)
{
  Dl_info libc;

  ck_assert (dladdr (stdin, &libc) != 0);
  ck_assert_uint_gt (check_rows (libc.dli_fname), 10000);
}
END_TEST

START_TEST (a_table_without_an_index_has_readelfs_rows)
{
  ck_assert_uint_gt (check_program ("-static -Wl,--no-eh-frame-hdr"), 1000);
}
END_TEST

START_TEST (segments_that_share_a_page_have_readelfs_rows)
{
  require_program ("ld.lld");
  ck_assert_uint_gt (check_program ("-fuse-ld=lld"), 50);
}
END_TEST
