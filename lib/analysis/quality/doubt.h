/* One entry of the trust report: a share of the profile, what is wrong with it, and what would help. Plain
 * data, for any thread. */
#pragma once

typedef enum
{
  DOUBT_LOST,
  DOUBT_STACKLESS,
  DOUBT_BROKEN,
  DOUBT_UNNAMED,
  DOUBT_UNREAD,
  DOUBT_TRACING,
} DoubtType;

typedef struct
{
  DoubtType type;
  double percent;
  char *module;         /* the one to blame, or NULL */
  const char *language; /* of DOUBT_UNREAD; else NULL */
  char *cause;          /* a phrase: "stacks deeper than the 32 KB that were copied" */
  char *remedy;         /* a sentence */
} Doubt;
