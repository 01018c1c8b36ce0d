/* The weight of one function in a profile. Plain data, for any thread. */
#pragma once

#include "lib/model/catalog.h"

typedef struct
{
  FunctionId function;
  uint64_t self;
  uint64_t total;
} FunctionCost;
