/* Decides which findings fail a build. */
#pragma once

#include "c2c/analysis.h"

/* All zeros fails on nothing. */
struct gate {
    unsigned verdicts; /* a bit for each enum verdict that fails */
    double least_share[VERDICT_UNCLEAR + 1];
    struct table accepted;
};

/* `rules` is a list such as "false-sharing:5,true-sharing". */
bool gate_add_rules(struct gate *gate, const char *rules, struct error *error);
/* Lets the finding with this name or id pass. Line numbers in the name do not matter. */
bool gate_accept(struct gate *gate, const char *name, struct error *error);
/* A name on each line; a line that starts with # is a comment. */
bool gate_accept_file(struct gate *gate, const char *path, struct error *error);
void gate_free(struct gate *gate);

bool gate_stops(const struct gate *gate, const struct finding *finding);
