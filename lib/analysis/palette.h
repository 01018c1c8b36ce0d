/* The colours of flame graphs. The hue shows the class of code. The shade depends only on the function's
 * name, so it is the same in every profile. Any thread may call these. */
#pragma once

#include "lib/model/catalog.h"

typedef enum
{
  CODE_PROGRAM,
  CODE_LIBRARY,
  CODE_KERNEL,
  CODE_INLINED,
  CODE_JIT,
  CODE_SCRIPT,
  CODE_OTHER, /* processes, markers and `[unknown]` */
  N_CODE_CLASSES,
} CodeClass;

/* 0xRRGGBB */
typedef uint32_t Colour;

CodeClass code_class_of (const Function *function);
const char *code_class_get_title (CodeClass code);

/* Black text is legible on the colours for a light theme, and white text on those for a dark one. */
Colour palette_get_class (CodeClass code, bool is_dark);
Colour palette_get_function (const Function *function, bool is_dark);

/* Red for a ratio above 1 and blue for one below, deeper the further it is from 1; grey for 1. */
Colour palette_get_change (double ratio, bool is_dark);

/* `from` at 0, `to` at 1. */
Colour colour_mix (Colour from, Colour to, double amount);
