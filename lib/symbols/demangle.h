/* Demangles C++, Rust and D function names. Any thread may call it. */
#pragma once

/* Without a C++ function's parameters or a Rust function's hash. What follows the symbol, such as "@plt" or
 * "+0x1f", is kept. NULL if `name` is not mangled, or is too long. The caller frees it. */
char *demangle (const char *name);
