/* Tells V8's machinery for running JavaScript from its real work. For any thread. */
#pragma once

#include <stdbool.h>

/* A BinaryPlumbingTest. */
bool v8_is_plumbing (const char *name);
