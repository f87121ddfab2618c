/* Joins the reports of several runs or hosts by name, each weighted by what it sampled. */
#pragma once

#include "base/table.h"
#include "c2c/compare/digest.h"

struct blindness_of_input {
    double cost, could_hide;
    bool is_inconclusive;
};

/* Takes the reports one at a time, so that its memory follows the names and not their number. */
struct merger {
    struct digest sum;
    struct table findings, waits;
    struct table hosts; /* on which each was found */
    double thread_seconds;
    double squared_costs; /* of all ticks, if those of one run are alike */
    VEC(struct blindness_of_input) inputs;
    const char *first_path, *blind_path, *why_blind;
};

void merger_init(struct merger *merger);
void merger_free(struct merger *merger);

/* Refuses a report whose shares mean something else than the first one's. */
bool merger_add(struct merger *merger, const struct digest *digest, struct error *error);
/* Completes `sum`, with its findings and waits costliest first. */
bool merger_finish(struct merger *merger, struct error *error);
