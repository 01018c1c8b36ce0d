/* Draws a flame graph and its legend, and describes its boxes as text. Main thread only. */
#pragma once

#include "lib/analysis/diff/comparison.h"
#include "lib/analysis/search.h"
#include "ui/views/paint.h"

typedef struct
{
  const Flame *flame;
  const Change *changes; /* for each box of a differential graph; else NULL */
  const Scale *scale;    /* of the changes */
  const Search *search;  /* or NULL */
  FunctionId chosen;     /* its boxes are outlined; or ID_NONE */
  uint32_t cursor;       /* this and `hovered` are box indices, or ID_NONE */
  uint32_t hovered;
} FlameScene;

int flame_row_height (GtkWidget *canvas);
void flame_paint (const FlameScene *scene, GtkWidget *canvas, cairo_t *cr);

GtkWidget *flame_legend_new (bool is_differential);

const Function *flame_scene_get_function (const FlameScene *scene, uint32_t box);
bool flame_scene_matches (const FlameScene *scene, uint32_t box);

/* A box's module, costs and change, with `separator` between them. The caller frees it. */
char *flame_scene_describe (const FlameScene *scene, uint32_t box, const char *separator);
