/* What to change about a finding, as plain data. */
#pragma once

#include "naming/names.h"

struct advice {
    const char *summary;  /* a sentence or two; never NULL */
    const char *code;     /* the proposed declaration, over several lines; or NULL */
    int64_t extra_bytes;  /* what it adds to each object, or -1 */
    double removed_share; /* of the finding's conflicts, by replaying them; or -1 */
    double most_speedup;  /* 1.5 if the run could take 1/1.5 of the time at best; or 0 */
};
