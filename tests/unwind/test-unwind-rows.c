/* Checks the rows of real binaries against the tables as readelf interprets them. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/unwind/rows.h"
#include "lib/unwind/tables.h"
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
agrees (Rule rule, bool is_signal, const char *text)
{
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

static Rule
find_rule (RowTable *table, uint64_t offset)
{
  Rule rule;
  FullRule full;

  ck_assert (row_table_find (table, offset, &rule, &full));
  return rule;
}

static Binary *
get_binary (BinaryStore *store, const char *path)
{
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);

  return binary_store_get_file (store, &(EventMap){ .path = absolute }, PID_UNKNOWN);
}

/* Checks each of readelf's rows against the whole binary's rows and against a look-up, and that ours cover no
 * other byte. Returns how many rows there are. */
static guint
check_rows (const char *path)
{
  g_autoptr (BinaryStore) store = binary_store_new (&(BinarySearch){ 0 });
  Binary *binary = get_binary (store, path);
  g_autoptr (ElfFile) file = elf_file_open (binary);
  g_autoptr (RowTable) table = row_table_new_for_eh_frame (&processor_x86_64, file, binary);
  g_auto (GStrv) lines = g_strsplit (
      shell_output ("readelf --debug-dump=frames-interp,no-follow-links %s | awk '%s'", path, script), "\n",
      -1);
  uint64_t unmatched_bytes = 0;
  uint64_t bias = 0;
  struct stat status;

  ck_assert_int_eq (stat (path, &status), 0);

  g_autoptr (GArray) rows = row_table_get_rows (table, 0, (uint64_t) status.st_size);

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

      if (row->offset != start || row->size != end - start || !agrees (row->rule, is_signal, text + 1) ||
          !agrees (find_rule (table, end - 1), is_signal, text + 1) ||
          !agrees (find_rule (table, start), is_signal, text + 1) ||
          !agrees (find_rule (table, (start + end) / 2), is_signal, text + 1))
        ck_abort_msg ("%s: our row differs from %s", path, *line);
      unmatched_bytes -= end - start;
    }
  ck_assert_uint_eq (unmatched_bytes, 0);

  /* A range that cuts two rows gives the same rules, byte for byte. */
  const UnwindRow *first = &all[rows->len / 3];
  const UnwindRow *last = &all[rows->len / 2];
  g_autoptr (GArray) part = row_table_get_rows (table, first->offset + first->size - 1, last->offset + 1);
  const UnwindRow *cut = &g_array_index (part, UnwindRow, 0);

  ck_assert_uint_eq (part->len, last - first + 1);
  ck_assert (cut->offset == first->offset + first->size - 1 && cut->size == 1 &&
             cut[part->len - 1].size == 1);
  ck_assert_mem_eq (cut + 1, first + 1, (part->len - 2) * sizeof *cut);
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

/* Builds a library with `code` after its entry point. */
static void
assemble (const char *name, const char *code)
{
  ck_assert (g_file_set_contents ("code.s", textf (".globl start\nstart:\n%s\n", code), -1, NULL));
  shell_output ("cc -shared -nostdlib -Wl,-e,start code.s -o %s", name);
}

/* Over a megabyte, so it is read in blocks; some entries straddle two. */
START_TEST (a_large_table_has_readelfs_rows)
{
  assemble ("large.so", ".rept 1100\n.cfi_startproc\npush %rbx\n"
                        ".rept 125\n.cfi_escape 0,0,0,0,0,0,0,0\n.endr\n"
                        ".cfi_def_cfa_offset 16\n.cfi_offset rbx,-16\nud2\n.cfi_endproc\n.endr");
  ck_assert_uint_eq (check_rows ("large.so"), 2200);
}
END_TEST

START_TEST (only_the_kernels_signal_frame_is_a_signal_rule)
{
  g_autoptr (BinaryStore) store = binary_store_new (&(BinarySearch){ 0 });
  g_autoptr (GArray) full_rules = g_array_new (FALSE, FALSE, sizeof (FullRule));
  g_autofree CodeCache *code = code_cache_new ();

  /* The CFA is stored at rsp + 160. The return address is at rsp + 168, and then at rsp + 176. */
  assemble ("libjvm.so", ".cfi_startproc\n.cfi_signal_frame\n.cfi_escape 0x0f,4,0x77,160,1,6\n"
                         ".cfi_escape 0x10,16,3,0x77,168,1\nnop\n"
                         ".cfi_escape 0x10,16,3,0x77,176,1\nnop\n.cfi_endproc");

  UnwindTables *tables = unwind_tables_new (get_binary (store, "libjvm.so"), full_rules, code);
  g_autoptr (GArray) rows = unwind_tables_get_rows (tables, 0, UINT64_MAX);
  const UnwindRow *all = &g_array_index (rows, UnwindRow, 0);

  ck_assert_uint_eq (rows->len, 2);
  ck_assert_mem_eq (&all[0].rule, (&(Rule){ .type = RULE_SIGNAL, .is_hotspot = true }), sizeof (Rule));
  ck_assert_mem_eq (&all[1].rule, (&(Rule){ .type = RULE_DWARF, .is_hotspot = true }), sizeof (Rule));
  ck_assert_uint_eq (full_rules->len, 0);

  const Rule other = unwind_tables_find_rule (tables, all[1].offset + 1, false);

  ck_assert (other.type == RULE_DWARF && other.is_planted && !other.is_false);
  ck_assert (g_array_index (full_rules, FullRule, other.frame).is_signal);
  unwind_tables_free (tables);
}
END_TEST

START_TEST (a_plt_entry_needs_no_expression)
{
  g_autoptr (BinaryStore) store = binary_store_new (&(BinarySearch){ 0 });
  g_autoptr (GArray) full_rules = g_array_new (FALSE, FALSE, sizeof (FullRule));
  g_autofree CodeCache *code = code_cache_new ();
  GElf_Shdr plt;

  assemble ("calls.so", ".cfi_startproc\njmp puts@plt\n.cfi_endproc");

  Binary *binary = get_binary (store, "calls.so");
  g_autoptr (ElfFile) file = elf_file_open (binary);
  UnwindTables *tables = unwind_tables_new (binary, full_rules, code);

  /* After the 16-byte header, the entry jumps, pushes its number, and jumps again at its byte 11. */
  ck_assert_ptr_nonnull (elf_file_find_section (file, ".plt", &plt));

  const Rule before = unwind_tables_find_rule (tables, plt.sh_offset + 16, true);
  const Rule after = unwind_tables_find_rule (tables, plt.sh_offset + 16 + 11, true);

  ck_assert (before.type == RULE_OFFSETS && before.cfa_offset == 8);
  ck_assert (after.type == RULE_OFFSETS && after.cfa_offset == 16);
  unwind_tables_free (tables);
}
END_TEST
