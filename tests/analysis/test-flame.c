#include "lib/analysis/flame.h"
#include "lib/analysis/palette.h"
#include "tests/support/foreign.h"

static const char *
name_of (const Flame *flame, uint32_t box)
{
  return catalog_get_function (profile_get_catalog (flame_get_profile (flame)),
                               flame_get_box (flame, box)->function)
      ->name;
}

/* "NAME LEFT-RIGHT ..." in percent. */
static const char *
row_of (const Flame *flame, uint32_t row)
{
  const char *text = "";

  for (uint32_t box = flame_get_row_start (flame, row); box < flame_get_row_start (flame, row + 1); box++)
    {
      double left, right;

      flame_get_edges (flame, box, &left, &right);
      text = textf ("%s%s%s %.0f-%.0f", text, *text != '\0' ? " " : "", name_of (flame, box), 100 * left,
                    100 * right);
    }
  return text;
}

START_TEST (siblings_lie_in_the_order_of_their_names)
{
  g_autoptr (Profile) profile = profile_of ("main;z;y", "main;z", "main;a", "main", NULL);
  g_autoptr (Flame) flame = flame_new_top_down (profile, NULL, 100);

  ck_assert_uint_eq (flame_get_n_rows (flame), 4);
  ck_assert_str_eq (row_of (flame, 1), "main 0-100");
  ck_assert_str_eq (row_of (flame, 2), "a 0-25 z 25-75");
  ck_assert_str_eq (row_of (flame, 3), "y 25-50");
  ck_assert_str_eq (name_of (flame, flame_get_box (flame, 1)->widest_child), "z");
  ck_assert_str_eq (name_of (flame, flame_find_at (flame, 2, 0.25)), "z");
  ck_assert_uint_eq (flame_find_at (flame, 2, 0.75), ID_NONE);
  ck_assert_uint_eq (flame_find_at (flame, 3, 0.1), ID_NONE);
  ck_assert_uint_eq (flame_find_at (flame, 9, 0.3), ID_NONE);
}
END_TEST

START_TEST (bottom_up_starts_where_samples_ended)
{
  g_autoptr (Profile) profile = profile_of ("main;a;copy", "main;b;copy", "main;b;copy", "main;b", NULL);
  BranchTree *tree = branch_tree_new (profile, FUNCTION_ID_EVERYTHING, BRANCHES_CALLERS);
  g_autoptr (Flame) flame = flame_new_bottom_up (tree, NULL, 100);

  branch_tree_free (tree); /* The flame must stay valid without it. */
  ck_assert_str_eq (row_of (flame, 1), "b 0-25 copy 25-100");
  ck_assert_str_eq (row_of (flame, 2), "main 0-25 a 25-50 b 50-100");
}
END_TEST

START_TEST (only_what_is_a_column_wide_is_laid_out)
{
  g_autoptr (Recording) recording =
      recording_from_text ("main;big 989\nmain;edge;under 1\nmain;edge 9\nmain;dust 1\n");
  g_autoptr (Profile) profile = profile_new (recording, NULL);
  g_autoptr (Flame) coarse = flame_new_top_down (profile, NULL, 100);
  g_autoptr (Flame) fine = flame_new_top_down (profile, NULL, 1000);
  g_autoptr (GArray) zoom = flame_get_path (coarse, flame_find_at (coarse, 2, 0.995));
  g_autoptr (Flame) zoomed = flame_new_top_down (profile, zoom, 100);

  ck_assert_str_eq (row_of (coarse, 2), "big 0-99 edge 99-100");
  ck_assert_uint_eq (flame_get_n_rows (coarse), 3);
  ck_assert (flame_omits_narrow (coarse));
  ck_assert_uint_eq (flame_get_n_boxes (fine), 6);
  ck_assert (!flame_omits_narrow (fine));
  ck_assert_str_eq (row_of (zoomed, 2), "edge 0-100");
  ck_assert_str_eq (row_of (zoomed, 3), "under 0-10");
}
END_TEST

START_TEST (a_zoom_holds_as_far_as_the_profile_has_its_path)
{
  g_autoptr (Profile) profile = profile_of ("main;a;b;c", "main;x", NULL);
  g_autoptr (Flame) whole = flame_new_top_down (profile, NULL, 100);
  g_autoptr (GArray) zoom = flame_get_path (whole, flame_find_at (whole, 3, 0.1));
  g_autoptr (Selection) selection = selection_new ();

  selection_add_transform (selection, TRANSFORM_HIDE_FUNCTION, "b", ID_NONE);

  g_autoptr (Profile) without = profile_new (profile_get_recording (profile), selection);
  g_autoptr (Flame) zoomed = flame_new_top_down (without, zoom, 100);

  ck_assert_str_eq (name_of (whole, flame_find_path (whole, zoom)), "b");
  ck_assert_str_eq (name_of (zoomed, flame_get_zoomed_box (zoomed)), "a");
  ck_assert_str_eq (name_of (zoomed, flame_find_path (zoomed, zoom)), "a");
  ck_assert_str_eq (row_of (zoomed, 3), "c 0-100");
}
END_TEST

START_TEST (zooming_reaches_below_the_last_row)
{
  g_autoptr (GString) stack = g_string_new ("main");

  for (int i = 0; i < FLAME_MAX_ROWS + 500; i++)
    g_string_append (stack, ";again");

  g_autoptr (Profile) profile = profile_of (stack->str, NULL);
  g_autoptr (Flame) top = flame_new_top_down (profile, NULL, 100);
  g_autoptr (GArray) zoom = flame_get_path (top, flame_get_n_boxes (top) - 1);
  g_autoptr (Flame) rest = flame_new_top_down (profile, zoom, 100);

  ck_assert (flame_omits_deep (top));
  ck_assert_uint_eq (flame_get_n_rows (top), FLAME_MAX_ROWS + 1);
  ck_assert (!flame_omits_deep (rest));
  ck_assert_uint_eq (flame_get_n_rows (rest), FLAME_MAX_ROWS + 502);
}
END_TEST

START_TEST (colours_follow_the_name_and_the_kind_of_code)
{
  const Function program = { .name = "copy", .module = 1, .flags = FUNCTION_PROGRAM };
  const Function elsewhere = { .name = "copy", .module = 7, .flags = FUNCTION_PROGRAM, .start = 99 };

  ck_assert_uint_eq (palette_get_function (&program, false), palette_get_function (&elsewhere, false));
  ck_assert_int_eq (code_class_of (&program), CODE_PROGRAM);
  ck_assert_int_eq (code_class_of (&(Function){ .module = 2 }), CODE_LIBRARY);
  ck_assert_int_eq (code_class_of (&(Function){ .module = 2, .flags = FUNCTION_KERNEL }), CODE_KERNEL);
  ck_assert_int_eq (code_class_of (&(Function){ .flags = FUNCTION_PROGRAM | FUNCTION_INLINED }),
                    CODE_INLINED);
  ck_assert_int_eq (code_class_of (&(Function){ .module = ID_NONE, .flags = FUNCTION_UNNAMED }), CODE_OTHER);
  ck_assert_uint_gt (palette_get_change (2, false) >> 16, palette_get_change (2, false) & 0xff);
  ck_assert_uint_lt (palette_get_change (0, true) >> 16, palette_get_change (0, true) & 0xff);
}
END_TEST
