/* The machines that a recording covers. Where there are several, the hostname fact lists them, and the
 * names of processes and the groups of marks and counters end in "@HOST", so that every view and every
 * format tells them apart. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"

/* Between the values of a fact in which joined recordings differ. */
#define FACT_SEPARATOR ", "

/* The caller frees it. */
char *fact_join_values (const GPtrArray *values);

/* In the order of their appearance. The array owns its text. */
GPtrArray *hosts_list (const Recording *recording);

bool hosts_contain (const GPtrArray *hosts, const char *host);

/* Adds a copy, unless the host is there, NULL or a list of several. */
void hosts_add (GPtrArray *hosts, const char *host);

/* The one of `hosts` that `text` ends in, or NULL. */
const char *hosts_find_suffix (const GPtrArray *hosts, const char *text);

/* The host of a process, or NULL. A format that has one host for all leaves only the name to tell. */
const char *hosts_find_of_process (const GPtrArray *hosts, const RecordedProcess *process);

/* `text` with and without "@HOST" at its end. Either may be NULL. The caller frees the result. */
char *host_append (const char *text, const char *host);
char *host_remove (const char *text, const char *host);
