/* The XML that Sysprof 1.x saves: a call tree of counts, with a list of the functions in it.
 * Any thread may read or write a file. */
#pragma once

#include "lib/formats/format.h"

/* Objects that are not functions. A process is its name in brackets, under the root or in its place. */
#define SYSPROF_XML_ROOT "[Everything]"
#define SYSPROF_XML_KERNEL "- - kernel - -"
#define SYSPROF_XML_USER "- - user - - "

/* Our extension, as in folded stacks. */
#define SYSPROF_XML_INLINED "_[i]"

/* Our extension: a processing instruction, which other readers skip, with the weight of one count. */
#define SYSPROF_XML_WORTH_START "<?stashprof "
#define SYSPROF_XML_WORTH_END "?>"

/* Where the document starts, past any header above it; NULL if it does not. */
const uint8_t *sysprof_xml_find_start (const uint8_t *bytes, size_t size);

bool sysprof_xml_read (const ReadJob *job, GError **error);
bool sysprof_xml_write (const WriteJob *job, GError **error);
