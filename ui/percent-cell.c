#include "ui/percent-cell.h"

#include <math.h>

enum
{
  PROP_PERCENT = 1,
  BAR_MARGIN = 2,
};

struct _PercentCell
{
  GtkCellRendererText parent_instance;
  double percent;
};

G_DEFINE_TYPE (PercentCell, percent_cell, GTK_TYPE_CELL_RENDERER_TEXT)

static void
percent_cell_set_property (GObject *object,
                           G_GNUC_UNUSED guint id,
                           const GValue *value,
                           G_GNUC_UNUSED GParamSpec *spec)
{
  PercentCell *self = STASHPROF_PERCENT_CELL (object);
  char text[sizeof "100.00%"] = "";

  self->percent = g_value_get_double (value);
  if (self->percent >= 0)
    g_snprintf (text, sizeof text, "%.2f%%", self->percent);
  g_object_set (self, "text", text, NULL);
}

static void
percent_cell_render (GtkCellRenderer *cell,
                     cairo_t *cr,
                     GtkWidget *widget,
                     const GdkRectangle *background_area,
                     const GdkRectangle *cell_area,
                     GtkCellRendererState flags)
{
  const double percent = STASHPROF_PERCENT_CELL (cell)->percent;
  GtkCellRendererClass *text_class = percent_cell_parent_class;

  if (percent > 0)
    {
      GtkStyleContext *style = gtk_widget_get_style_context (widget);
      const double width = ceil (cell_area->width * percent / 100);

      gtk_style_context_save (style);
      gtk_style_context_add_class (style, "share");
      gtk_render_background (style, cr, cell_area->x + cell_area->width - width, cell_area->y + BAR_MARGIN,
                             width, cell_area->height - 2 * BAR_MARGIN);
      gtk_style_context_restore (style);
      text_class->render (cell, cr, widget, background_area, cell_area, flags);
      return;
    }

  /* Zeros are faint, so that the figures that matter stand out. */
  cairo_push_group (cr);
  text_class->render (cell, cr, widget, background_area, cell_area, flags);
  cairo_pop_group_to_source (cr);
  cairo_paint_with_alpha (cr, 0.45);
}

static void
percent_cell_class_init (PercentCellClass *class)
{
  G_OBJECT_CLASS (class)->set_property = percent_cell_set_property;
  GTK_CELL_RENDERER_CLASS (class)->render = percent_cell_render;
  g_object_class_install_property (G_OBJECT_CLASS (class), PROP_PERCENT,
                                   g_param_spec_double ("percent", NULL, NULL, -1, G_MAXDOUBLE, 0,
                                                        G_PARAM_WRITABLE | G_PARAM_STATIC_STRINGS));
}

static void
percent_cell_init (PercentCell *self)
{
  g_object_set (self, "xalign", 1.0, "xpad", 4, NULL);
}
