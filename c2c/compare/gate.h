/* Decides which findings fail a build. */
#pragma once

#include "c2c/analysis.h"

struct acceptance {
    uint64_t hash;
    const char *name;
    bool is_used; /* see gate_mark_used */
};

enum {
    GATE_LOCK_WAIT = VERDICT_UNCLEAR + 1,
};

/* All zeros fails on nothing. */
struct gate {
    unsigned verdicts; /* a bit for each enum verdict that fails, and one for GATE_LOCK_WAIT */
    double least_share[GATE_LOCK_WAIT + 1];
    struct table accepted; /* struct acceptance, in the order given */
    struct arena names;
};

/* `rules` is a list such as "false-sharing:5,true-sharing". */
bool gate_add_rules(struct gate *gate, const char *rules, struct error *error);
/* Lets the finding with this name or id pass. Line numbers in the name do not matter. */
bool gate_accept(struct gate *gate, const char *name, struct error *error);
/* A name on each line; a line that starts with # is a comment. */
bool gate_accept_lines(struct gate *gate, const char *text, struct error *error);
void gate_free(struct gate *gate);

/* It passes only if all of this is zero. */
struct gate_result {
    bool is_failed;
    double share_below_floor;            /* if that sum fails it */
    const struct blind_spot *blind_spot; /* one that could hold a finding that would fail it */
    bool lacks_waits;                    /* lock waits would fail it, and were not all seen */
    double unclear_share;                /* of contention that could be of a kind that would */
};

struct gate_result gate_apply(const struct gate *gate, const struct analysis *analysis);
bool gate_stops(const struct gate *gate, const struct gist *gist);
bool gate_stops_wait(const struct gate *gate, const struct wait *wait, bool is_listed);
/* Marks the acceptance, if there is one, that names a finding by this name or id. */
void gate_mark_used(struct gate *gate, const char *name);
