/* What comparing and merging need of a report, whether analysed now or saved as JSON. */
#pragma once

#include "c2c/analysis.h"

enum digest_rank {
    RANK_UNDECIDED,
    RANK_BELOW_FLOOR,
    RANK_LISTED,
};

enum {
    KEPT_PARTIES = 4,
    MOST_COMPARED_WAITS = 1000, /* no more can each have the least share that is shown */
};

/* Where a merged report's entry was found. All zeros in the report of one run. */
struct spread {
    uint64_t runs, hosts;                /* of the latter, those whose names are known */
    const char *worst_path, *worst_host; /* may be NULL */
    double worst_share;
};

struct digest_entry {
    const char *name;
    const char *verdict;
    double share;
    enum digest_rank rank;
    uint64_t ticks;
    const char *advice; /* or NULL */
    struct spread spread;
};

struct digest_wait {
    const char *name;
    enum wait_kind kind;
    double seconds, share;
    uint64_t ticks;
    const char *waiters[KEPT_PARTIES], *holders[KEPT_PARTIES]; /* NULL after the last */
    bool is_listed;
    struct spread spread;
};

/* Seconds; 0 or less if not known. */
struct digest_time {
    double wall, cpu, kernel;
    double blocked, spinning; /* here 0 is known */
    double sampled;           /* what the shares are shares of, if that is time */
};

struct digest {
    const char *path, *source, *host, *share_basis; /* all but the first may be NULL */
    uint32_t line_size;
    double cost;                  /* what the shares are shares of */
    const char *why_inconclusive; /* NULL if it is conclusive */
    uint64_t ticks;               /* independent samples behind the shares */
    uint64_t effective_ticks;     /* as in the analysis */
    double could_hide;            /* the largest share that a blind spot could hold */
    struct digest_time time;
    VEC(struct digest_entry) findings;
    VEC(struct digest_wait) waits;
    bool waits_were_hidden;
    struct spread spread; /* of a merged report as a whole */
    uint64_t blind_runs;  /* those of its runs that were inconclusive */
    struct arena arena;
};

/* `digest` starts as zeros and owns its strings. Free it either way. */
bool digest_of_analysis(const struct analysis *analysis, struct digest *digest,
                        struct error *error);
/* Copies the entry's strings. */
bool digest_add(struct digest *digest, struct digest_entry entry, struct error *error);
/* These replace strings, which may be NULL, by the digest's own copies. False without memory. */
bool digest_keep_text(struct digest *digest, const char **text);
bool digest_keep_spread(struct digest *digest, struct spread *spread);
/* Turns the seconds of a merged report into those of its average run, to compare with another. */
void digest_average(struct digest *digest);
void digest_free(struct digest *digest);

struct digest_sum {
    size_t count;
    double share;
};

struct digest_sum digest_sum_of(const struct digest *digest, enum digest_rank rank);

/* Negative where shares are not of time. Accepts NULL for an entry that is absent. */
double digest_seconds(const struct digest *digest, const struct digest_entry *entry);

/* Copies the wait's strings. */
bool digest_add_wait(struct digest *digest, struct digest_wait wait, struct error *error);
bool digest_keep_wait(struct digest *digest, struct digest_wait *wait);
