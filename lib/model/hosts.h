/* The machines that a recording covers. Where there are several, the hostname fact lists them, and the
 * names of processes and the groups of marks and counters end in "@HOST", so that every view and every
 * format tells them apart. Any thread may call these. */
#pragma once

#include "lib/model/recording.h"

/* Separates the values of a fact that differs between joined recordings. */
#define FACT_SEPARATOR ", "

/* Joins the strings with FACT_SEPARATOR. The caller frees the result. */
char *fact_join_values (const GPtrArray *values);

/* The recording's hosts, in order of appearance. The array owns its strings. */
GPtrArray *hosts_list (const Recording *recording);

bool hosts_contain (const GPtrArray *hosts, const char *host);

/* Adds a copy of `host`, unless it is already listed, NULL, or a list of several hosts. */
void hosts_add (GPtrArray *hosts, const char *host);

/* The host in `hosts` for which `text` ends in "@HOST", or NULL. */
const char *hosts_find_suffix (const GPtrArray *hosts, const char *text);

/* The host of a process, or NULL. For formats without a host for each process, it comes from the name. */
const char *hosts_find_of_process (const GPtrArray *hosts, const RecordedProcess *process);

/* `text` with and without "@HOST" at its end. Either may be NULL. The caller frees the result. */
char *host_append (const char *text, const char *host);
char *host_remove (const char *text, const char *host);
