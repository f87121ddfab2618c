/* Whether a source works here, found by opening its events just as `record` would. */
#pragma once

#include "collect/source.h"

struct diagnosis {
    const struct collect_source *source;
    bool is_usable;
    struct error refusal;   /* if not: the words that `record` would give */
    size_t fix_at;          /* where the refusal's last sentence, the way out, starts */
    struct warnings limits; /* if so: what it will not show */
};

void diagnose(const struct collect_source *source, const struct system *system,
              struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);
/* Whether -a and --cgroup would work; the error says why not. */
bool diagnose_whole_cpus(const struct system *system, struct error *error);
