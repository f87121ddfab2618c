/* Did the fix work? Compares two reports by the names, shares and seconds of their findings. */
#pragma once

#include "c2c/analysis.h"

enum digest_rank {
    RANK_UNDECIDED,
    RANK_BELOW_FLOOR,
    RANK_LISTED,
};

struct digest_entry {
    const char *name;
    const char *verdict;
    double share;
    enum digest_rank rank;
};

struct digest_wait {
    const char *name;
    enum wait_kind kind;
    double seconds, share;
    uint64_t ticks;
    const char *waiters[4]; /* the first of them; NULL after the last */
    bool is_listed;
};

/* Seconds; 0 or less if not known. */
struct digest_time {
    double wall, cpu, kernel;
    double blocked, spinning; /* here 0 is known */
    double sampled;           /* what the shares are shares of, if that is time */
};

/* What a comparison needs of a report, whether analysed now or saved as JSON. */
struct digest {
    const char *path, *source;
    const char *why_inconclusive; /* NULL if it is conclusive */
    uint64_t ticks;               /* independent samples behind the shares */
    uint64_t effective_ticks;     /* as in the analysis */
    double could_hide;            /* the largest share that a blind spot could hold */
    struct digest_time time;
    VEC(struct digest_entry) findings;
    VEC(struct digest_wait) waits;
    bool waits_were_hidden;
    struct arena arena;
};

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

/* `digest` starts as zeros and owns its strings. Free it either way. */
bool digest_of_analysis(const struct analysis *analysis, struct digest *digest,
                        struct error *error);
/* Copies the entry's strings. */
bool digest_add(struct digest *digest, struct digest_entry entry, struct error *error);
void digest_free(struct digest *digest);

/* Refuses different sources. Free the comparison either way. */
bool compare_digests(const struct digest *before, const struct digest *after,
                     struct comparison *comparison, struct error *error);
void comparison_free(struct comparison *comparison);
/* Whether anything is new or worse. */
bool comparison_is_worse(const struct comparison *comparison);
/* As they are listed: from new to fixed, and then what is the same. */
int order_changes(enum change a, enum change b);
/* Negative where shares are not of time. Accepts NULL for an entry that is absent. */
double digest_seconds(const struct digest *digest, const struct digest_entry *entry);
const char *change_name(enum change change);

/* Appends the name as it is whatever the line numbers in it: "block from pool.c". */
void name_without_lines(const char *name, struct buffer *out);
