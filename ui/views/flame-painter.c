#include "ui/views/flame-painter.h"

#include <math.h>

#include "lib/analysis/cost-text.h"
#include "lib/analysis/diff/comparison-text.h"

enum
{
  ROW_PADDING = 4,
  TEXT_MARGIN = 4,
  LEAST_LABEL_WIDTH = 28,
  LEAST_WIDTH_WITH_GAP = 4,
  SWATCH_SIZE = 12,
};

typedef struct
{
  const FlameScene *scene;
  cairo_t *cr;
  Labels *labels;
  Theme theme;
  int width;
  int row_height;
  int scale; /* device pixels in a pixel */
} Painter;

int
flame_row_height (GtkWidget *canvas)
{
  return labels_get_height (labels_of (canvas)) + ROW_PADDING;
}

const Function *
flame_scene_get_function (const FlameScene *scene, uint32_t box)
{
  return catalog_get_function (profile_get_catalog (flame_get_profile (scene->flame)),
                               flame_get_box (scene->flame, box)->function);
}

bool
flame_scene_matches (const FlameScene *scene, uint32_t box)
{
  if (scene->search == NULL || box == 0)
    return false;
  if (scene->changes == NULL)
    return search_matches (scene->search, flame_get_box (scene->flame, box)->function);

  /* A comparison's function ids may belong to another recording, so match by name. */
  const Function *function = flame_scene_get_function (scene, box);
  const Catalog *catalog = profile_get_catalog (flame_get_profile (scene->flame));
  return search_matches_names (scene->search, function->name, catalog_get_module_name (catalog, function));
}

char *
flame_scene_describe (const FlameScene *scene, uint32_t box, const char *separator)
{
  const Function *function = flame_scene_get_function (scene, box);
  const char *module =
      catalog_get_module_name (profile_get_catalog (flame_get_profile (scene->flame)), function);
  const FlameBox *weights = flame_get_box (scene->flame, box);
  g_autofree char *cost = cost_describe (flame_get_profile (scene->flame), weights->self, weights->total);
  GString *text = g_string_new (NULL);

  if (module != NULL)
    g_string_append_printf (text, "%sin %s%s", function->flags & FUNCTION_INLINED ? "inlined " : "", module,
                            separator);
  g_string_append (text, cost);
  if (scene->changes != NULL)
    {
      g_autofree char *change = change_describe_fully (&scene->changes[box], scene->scale);

      g_string_append_printf (text, "%s%s", separator, change);
    }
  return g_string_free (text, false);
}

static Colour
pick_colour (const Painter *painter, uint32_t box)
{
  const Change *changes = painter->scene->changes;

  if (changes == NULL)
    return palette_get_function (flame_scene_get_function (painter->scene, box), painter->theme.is_dark);
  return palette_get_change (changes[box].is_real ? changes[box].ratio : 1, painter->theme.is_dark);
}

/* Edges fall on device pixels, which keeps them sharp and cheap to fill. */
static cairo_rectangle_t
place_box (const Painter *painter, uint32_t box)
{
  const double n_pixels = painter->width * painter->scale;
  double left, right;

  flame_get_edges (painter->scene->flame, box, &left, &right);
  left = round (left * n_pixels) / painter->scale;
  right = round (right * n_pixels) / painter->scale;
  return (cairo_rectangle_t){
    .x = left,
    .y = (double) flame_get_box (painter->scene->flame, box)->row * painter->row_height,
    .width = right - left - (right - left >= LEAST_WIDTH_WITH_GAP),
    .height = painter->row_height - 1,
  };
}

static void
outline (const Painter *painter, const cairo_rectangle_t *area, double line_width)
{
  paint_set_colour (painter->cr, painter->theme.text, 1);
  cairo_set_line_width (painter->cr, line_width);
  cairo_rectangle (painter->cr, area->x + line_width / 2, area->y + line_width / 2,
                   fmax (area->width - line_width, 0), area->height - line_width);
  cairo_stroke (painter->cr);
}

static void
paint_box (const Painter *painter, uint32_t box)
{
  const FlameScene *scene = painter->scene;
  const Theme *theme = &painter->theme;
  const cairo_rectangle_t area = place_box (painter, box);
  const bool is_dimmed = scene->search != NULL && !flame_scene_matches (scene, box);
  const double fade = is_dimmed ? 0.75 : box < flame_get_zoomed_box (scene->flame) ? 0.5 : 0;
  Colour colour = colour_mix (pick_colour (painter, box), theme->base, fade);

  if (box == scene->hovered)
    colour = colour_mix (colour, theme->text, 0.15);
  paint_rectangle (painter->cr, colour, area.x, area.y, area.width, area.height);
  if (area.width >= LEAST_LABEL_WIDTH)
    {
      paint_set_colour (painter->cr, colour_mix (theme->is_dark ? 0xffffff : 0x1c1c20, colour, fade * 0.7),
                        1);
      labels_draw (painter->labels, painter->cr, flame_scene_get_function (scene, box)->name,
                   area.x + TEXT_MARGIN, area.y + (ROW_PADDING >> 1) - 1, (int) area.width - TEXT_MARGIN - 1);
    }
  if (box == scene->cursor)
    outline (painter, &area, 2);
  else if (box > 0 && flame_get_box (scene->flame, box)->function == scene->chosen)
    outline (painter, &area, 1);
}

void
flame_paint (const FlameScene *scene, GtkWidget *canvas, cairo_t *cr)
{
  const Painter painter = {
    .scene = scene,
    .cr = cr,
    .row_height = flame_row_height (canvas),
    .labels = labels_of (canvas),
    .theme = theme_of (canvas),
    .width = gtk_widget_get_allocated_width (canvas),
    .scale = gtk_widget_get_scale_factor (canvas),
  };
  GdkRectangle clip;

  paint_set_colour (cr, painter.theme.base, 1);
  cairo_paint (cr);
  if (scene->flame == NULL || !gdk_cairo_get_clip_rectangle (cr, &clip))
    return;
  if (flame_get_box (scene->flame, 0)->total == 0)
    {
      const char *text = "No samples are selected.";

      paint_set_colour (cr, painter.theme.text, 0.6);
      labels_draw (painter.labels, cr, text, (painter.width - labels_measure (painter.labels, text)) >> 1,
                   3 * painter.row_height, painter.width);
      return;
    }

  const uint32_t end =
      flame_get_row_start (scene->flame, (clip.y + clip.height - 1) / painter.row_height + 1);
  for (uint32_t box = flame_get_row_start (scene->flame, MAX (clip.y, 0) / painter.row_height); box < end;
       box++)
    paint_box (&painter, box);
}

static const struct
{
  const char *title;
  double ratio;
} change_keys[] = { { "Grew", 2 }, { "Shrank", 0.5 }, { "No change", 1 } };

/* `data` is a code class, or N_CODE_CLASSES plus an index into change_keys. */
static gboolean
on_draw_swatch (GtkWidget *swatch, cairo_t *cr, gpointer data)
{
  const guint key = GPOINTER_TO_UINT (data);
  const bool is_dark = theme_of (swatch).is_dark;
  const Colour colour = key < N_CODE_CLASSES
                            ? palette_get_class (key, is_dark)
                            : palette_get_change (change_keys[key - N_CODE_CLASSES].ratio, is_dark);

  paint_rectangle (cr, colour, 0, 0, SWATCH_SIZE, SWATCH_SIZE);
  return GDK_EVENT_STOP;
}

GtkWidget *
flame_legend_new (bool is_differential)
{
  GtkWidget *legend = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 4);
  const guint end = N_CODE_CLASSES + (is_differential ? G_N_ELEMENTS (change_keys) : 0);

  for (guint key = is_differential ? N_CODE_CLASSES : 0; key < end; key++)
    {
      const char *title =
          is_differential ? change_keys[key - N_CODE_CLASSES].title : code_class_get_title (key);
      GtkWidget *swatch = g_object_new (GTK_TYPE_DRAWING_AREA, "width-request", SWATCH_SIZE, "height-request",
                                        SWATCH_SIZE, "valign", GTK_ALIGN_CENTER, "margin-start", 6, NULL);

      atk_object_set_role (gtk_widget_get_accessible (swatch), ATK_ROLE_FILLER);
      g_signal_connect (swatch, "draw", G_CALLBACK (on_draw_swatch), GUINT_TO_POINTER (key));
      gtk_container_add (GTK_CONTAINER (legend), swatch);
      gtk_container_add (GTK_CONTAINER (legend), gtk_label_new (title));
    }
  gtk_widget_show_all (legend);
  return legend;
}
