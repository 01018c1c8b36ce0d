/* Turns the linker's names of C++, Rust and D functions into those of the source. Any thread may call it. */
#pragma once

/* Without a C++ function's parameters or a Rust function's hash. What follows the symbol, such as "@plt" or
 * "+0x1f", is kept. NULL if `name` is not mangled, or is too long. The caller frees it. */
char *demangle (const char *name);
