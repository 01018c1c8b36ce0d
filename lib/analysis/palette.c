#include "lib/analysis/palette.h"

#include <math.h>

typedef struct
{
  Colour light[2];
  Colour dark[2];
} Shades;

static const struct
{
  const char *title;
  Shades shades;
} classes[N_CODE_CLASSES] = {
  [CODE_PROGRAM] = { "Program", { { 0xffd08a, 0xf7a262 }, { 0x96601c, 0xa04c1c } } },
  [CODE_LIBRARY] = { "Library", { { 0xb4d8f7, 0x84b4ec }, { 0x2c6690, 0x2f5096 } } },
  [CODE_KERNEL] = { "Kernel", { { 0xe3c2ee, 0xc4a2e6 }, { 0x7e468e, 0x5f449a } } },
  [CODE_INLINED] = { "Inlined", { { 0xc8e8a8, 0x94d49c }, { 0x4c742c, 0x286e48 } } },
  [CODE_JIT] = { "JIT", { { 0xf7f0a0, 0xe6d868 }, { 0x74701c, 0x625a14 } } },
  [CODE_SCRIPT] = { "Script", { { 0x9ceee0, 0x5cd2c8 }, { 0x0e7a74, 0x0a6468 } } },
  [CODE_OTHER] = { "Other", { { 0xdedee2, 0xc8c9d0 }, { 0x5a5c62, 0x494b52 } } },
};

static const Shades growth = { { 0xfbd0c8, 0xf4786a }, { 0x74423e, 0xbc3028 } };
static const Shades shrinkage = { { 0xc8def8, 0x68a4ee }, { 0x3c5270, 0x2064c4 } };
static const Shades no_change = { { 0xe4e4e6, 0xe4e4e6 }, { 0x4a4b50, 0x4a4b50 } };

Colour
colour_mix (Colour from, Colour to, double amount)
{
  Colour mixed = 0;

  for (int shift = 0; shift < 24; shift += 8)
    mixed |= (Colour) lround ((from >> shift & 0xff) * (1 - amount) + (to >> shift & 0xff) * amount) << shift;
  return mixed;
}

static Colour
pick_shade (const Shades *shades, double amount, bool is_dark)
{
  const Colour *ends = is_dark ? shades->dark : shades->light;

  return colour_mix (ends[0], ends[1], amount);
}

CodeClass
code_class_of (const Function *function)
{
  if (function->flags & (FUNCTION_PROCESS | FUNCTION_MARKER))
    return CODE_OTHER;
  if (function->flags & FUNCTION_KERNEL)
    return CODE_KERNEL;
  if (function->flags & FUNCTION_SCRIPT)
    return function->flags & FUNCTION_UNNAMED ? CODE_OTHER : CODE_SCRIPT;
  if (function->flags & FUNCTION_INLINED)
    return CODE_INLINED;
  if (function->flags & FUNCTION_JIT)
    return CODE_JIT;
  if (function->module == ID_NONE)
    return function->flags & FUNCTION_UNNAMED ? CODE_OTHER : CODE_PROGRAM;
  return function->flags & FUNCTION_PROGRAM ? CODE_PROGRAM : CODE_LIBRARY;
}

const char *
code_class_get_title (CodeClass code)
{
  return classes[code].title;
}

Colour
palette_get_class (CodeClass code, bool is_dark)
{
  return pick_shade (&classes[code].shades, 0.5, is_dark);
}

Colour
palette_get_function (const Function *function, bool is_dark)
{
  const double amount = (double) (hash_u64 (g_str_hash (function->name)) & 0xff) / 0xff;

  return pick_shade (&classes[code_class_of (function)].shades, amount, is_dark);
}

Colour
palette_get_change (double ratio, bool is_dark)
{
  const Shades *shades = ratio > 1 ? &growth : ratio < 1 ? &shrinkage : &no_change;

  return pick_shade (shades, fmin (fabs (log2 (ratio)), 1), is_dark);
}
