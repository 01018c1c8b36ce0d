/* Finds out why a program will not load the preloaded library. Any thread may call it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns a note for the user, which the caller frees; NULL if there is no problem or no such program. A name
 * without a slash is searched for in PATH. `uid` is the user who runs the program. */
char *preload_check_program (const char *program, uid_t uid, bool lacks_variables);
