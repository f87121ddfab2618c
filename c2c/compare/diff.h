/* Did the fix work? Compares two reports by the names, shares and seconds of their findings. */
#pragma once

#include "c2c/compare/digest.h"

enum change {
    CHANGE_NEW,
    CHANGE_WORSE,
    CHANGE_SAME,
    CHANGE_BETTER,
    CHANGE_FIXED,
};

struct difference {
    const char *name;
    const struct digest_entry *before, *after; /* NULL on the side that lacks it */
    enum change change;
    bool is_unknown;  /* a blind spot could explain it, so `change` says that there is none */
    bool is_by_speed; /* its share moved with the length of the run, and its seconds did not */
    double noise;     /* the least change of share that would have counted */
};

struct wait_difference {
    const struct digest_wait *before, *after; /* NULL on the side that lacks it */
    enum change change;
    bool is_unknown; /* the other side did not watch for it */
    double noise;
};

static inline const struct digest_wait *wait_of_difference(const struct wait_difference *difference)
{
    return difference->after ? difference->after : difference->before;
}

struct comparison {
    const struct digest *before, *after;
    VEC(struct difference) differences; /* by change, then by share */
    VEC(struct wait_difference) waits;  /* the same */
    /* What is too small to tell apart is compared as one. */
    struct digest_entry small_before, small_after;
    bool is_conclusive;
    bool has_same_duration; /* as runs of a fixed time have, of which seconds tell nothing */
};

/* Refuses different sources. Free the comparison either way. */
bool compare_digests(const struct digest *before, const struct digest *after,
                     struct comparison *comparison, struct error *error);
void comparison_free(struct comparison *comparison);
/* Whether anything is new or worse. */
bool comparison_is_worse(const struct comparison *comparison);
/* As they are listed: from new to fixed, and then what is the same. */
int order_changes(enum change a, enum change b);
const char *change_name(enum change change);

/* Appends the name as it is whatever the line numbers in it: "block from pool.c". */
void name_without_lines(const char *name, struct buffer *out);
