/* Prints how far a profile can be trusted, for `report` and `info`. */
#pragma once

#include "lib/analysis/quality/trust.h"

void print_trust (const Trust *trust);

/* As the value of a JSON member. */
void print_trust_json (const Trust *trust);
