/* What the views that draw themselves share: the theme's colours, labels that fit, and words for screen
 * readers. Main thread only. */
#pragma once

#include <gtk/gtk.h>

#include "lib/analysis/palette.h"

typedef struct
{
  Colour text;
  Colour base;
  Colour accent;
  bool is_dark;
} Theme;

Theme theme_of (GtkWidget *widget);

void paint_set_colour (cairo_t *cr, Colour colour, double alpha);
void paint_rectangle (cairo_t *cr, Colour colour, double x, double y, double width, double height);

/* Text that is laid out once and drawn often. It follows the widget's font, and dies with it. */
typedef struct Labels Labels;

Labels *labels_of (GtkWidget *widget);
int labels_get_height (Labels *self);
int labels_measure (Labels *self, const char *text);

/* Draws in the present colour, shortened to `max_width`, and returns the width that it took. */
int labels_draw (Labels *self, cairo_t *cr, const char *text, double x, double y, int max_width);

void widget_set_description (GtkWidget *widget, const char *description);

/* A heading in bold, and plain text that wraps under it. */
void tooltip_set_texts (GtkTooltip *tooltip, const char *heading, const char *body);
