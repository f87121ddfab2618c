/* Time that threads lost waiting for each other, as opposed to the cost of moving lines. */
#pragma once

#include "naming/names.h"

enum wait_kind {
    WAIT_LOCK, /* asleep */
    WAIT_SPIN, /* on a CPU */
};

/* "lock" or "spin", as JSON has them. */
const char *wait_kind_name(enum wait_kind kind);

/* Code that waited, or that was waited for. */
struct wait_party {
    const struct code_name *code; /* the user's own where that is known; never NULL */
    uint64_t ip;                  /* of `code`, in this process at this time */
    uint32_t pid;
    uint64_t time;
    double share;      /* of the wait */
    const char *doing; /* what a holder mostly did meanwhile: "asleep in fsync"; or NULL */
    SPAN(const struct code_name *) callers; /* of `code`, innermost first; may be empty */
};

typedef SPAN(const struct wait_party) party_span;

/* All the waiting for one lock or flag, or for those of one array, type or allocation site. */
struct wait {
    enum wait_kind kind;
    const char *id;                /* a hash of kind and name */
    const char *name;              /* the same across runs and builds */
    const char *what;              /* a noun, such as "mutex" or "flag" */
    const struct data_name *data;  /* or NULL */
    double seconds;                /* summed over the threads */
    double share;                  /* of the time that the threads ran or slept on locks */
    uint64_t ticks;                /* independent observations behind `seconds` */
    uint32_t thread_count;         /* that waited */
    party_span waiters;            /* most first, one for each function */
    party_span holders;            /* the same; of a spin, the code that writes what it reads */
    const char *evidence, *advice; /* sentences; or NULL */
};

typedef VEC(struct wait) wait_list;
typedef SPAN(const struct wait) wait_span;

/* The user's function, else its place in a binary; never NULL. */
static inline const char *party_name(const struct wait_party *party)
{
    return code_label(party->code) ? code_label(party->code) : "unknown code";
}

/* Counts through the waiters and then the holders; NULL past the end. */
static inline const struct wait_party *wait_party_at(const struct wait *wait, size_t index)
{
    if (index < wait->waiters.count)
        return &wait->waiters.items[index];
    index -= wait->waiters.count;
    return index < wait->holders.count ? &wait->holders.items[index] : NULL;
}
