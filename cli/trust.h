/* Prints how far a profile can be trusted, for `report` and `info`. Main thread only. */
#pragma once

#include "lib/analysis/quality/trust.h"

void print_trust (const Trust *trust);

/* Prints a JSON object. */
void print_trust_json (const Trust *trust);
