/* Finds out why a program will not load the preloaded library. Any thread may call it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A note for the user, which the caller frees; NULL if nothing is in the way, or there is no such program.
 * A name without a slash is looked for on PATH. `uid` is who runs it. */
char *preload_check_program (const char *program, uid_t uid, bool lacks_variables);
