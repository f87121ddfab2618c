/*
 * From the recording's sleeps to its lock waits. sites.c tells which sleeps are for locks, locks.c
 * names and adds them up, holders.c finds who was in the way, and parties.c names the code.
 */
#pragma once

#include "naming/lock_code.h"
#include "pipeline/findings/builder.h"
#include "synth/sleeps.h"

enum {
    MOST_LOCK_FRAMES = 16,
};

/* Innermost first. Each but the first is the last byte of a call. */
struct frame_chain {
    uint32_t pid, count;
    uint64_t time;
    uint64_t ips[MOST_LOCK_FRAMES];
};

enum sleep_cause {
    CAUSE_OTHER,
    CAUSE_LOCK,
    CAUSE_UNTOLD, /* it may be a lock, but no symbol says */
};

/* A place where threads sleep. */
struct sleep_site {
    struct frame_chain frames;
    enum sleep_shape shape;
    const char *label;
    enum sleep_cause cause;
    bool is_in_condition; /* in a condition variable's wait, which has let go of a lock */
    bool is_of_program;   /* its own code chose to sleep, not a runtime with spare threads */
    /* The rest is of a lock. */
    const char *what;
    enum {
        FUTEX_ELSEWHERE, /* the thread's own, or none */
        FUTEX_AT_START,
        FUTEX_IN_POSIX_RWLOCK,
        FUTEX_IN_RUST_RWLOCK,
    } futex;
    bool is_anonymous; /* as in lock_function */
    bool has_owner;    /* a sleep's `holder` can be believed */
    uint32_t entry;    /* the frame whose first argument is the lock */
    uint32_t waiter;   /* the first that is none of the lock's own code */
};

/* A function at a line, and the calls that led there. */
struct party_place {
    const struct code_name *code;
    uint64_t ip, time;
    uint32_t pid;
    SPAN(const struct code_name *) callers;
};

struct party_vote {
    const struct party_place *place;
    const char *doing; /* or NULL */
    bool is_asleep;
    bool is_guess; /* the thread owned the lock at about that time, but no critical section shows */
    double ns;
};

typedef VEC(struct party_vote) vote_list;

struct lock_sleep {
    const struct sleep *sleep;
    const struct sleep_site *site;
    uint64_t ns;      /* of the time that the analysis is about */
    uint64_t address; /* of the lock, or 0 */
    uint32_t naming;  /* for locks.c */
    const char *name;
    const struct data_name *data; /* or NULL */
};

/* Whether an earlier look had found the very same sleep, so that it was no lucky catch. */
static inline bool sleep_is_lasting(const struct sleep *sleep)
{
    return !sleep->turns || sleep->first_look < sleep->last_look;
}

struct studied_lock {
    SPAN(struct lock_sleep) sleeps; /* by time */
    double ns;
    double owned_ns; /* of `ns`, the time in which it named an owner */
    /* These are for find_holders() to fill. */
    vote_list holders;
    double held_ns; /* of `ns`, what those votes explain */
    double idle_ns; /* of `ns`, the time in which the holder itself waited for work */
};

struct lock_study {
    struct builder *builder;
    struct machine *machine;
    struct namer *namer;
    struct sleep_evidence evidence;
    struct code_reader reader;
    struct unwinder unwinder;
    const struct sleep_site **site_of_stack;
    struct table sites, roles, places;
    struct arena arena; /* for what the analysis does not keep */
};

/* The entry of a table that study_recall() keeps. */
struct remembered {
    uint64_t key;
    void *value;
};

/* What was kept under the key, or that many new zeros. NULL, and `builder->failed`, without memory.
 */
void *study_recall(struct lock_study *study, struct table *table, uint64_t key, size_t size,
                   bool *is_new);
/* Never NULL. */
const struct code_name *study_code(struct lock_study *study, const struct frame_chain *frames,
                                   size_t index);
uint64_t frames_hash(const struct frame_chain *frames, size_t first);
/* There must be room for the callers, which are return addresses. */
void frames_set(struct frame_chain *frames, uint64_t ip, const uint64_t *callers, size_t count);
/* `address` is 0 if it is not known. False without memory. */
bool study_name_lock(struct lock_study *study, const struct frame_chain *frames, size_t index,
                     enum query_form form, uint64_t address, struct data_name *name);

void study_begin(struct lock_study *study, struct builder *builder);
void study_end(struct lock_study *study);

/* sites.c */
const struct sleep_site *sleep_site_of(struct lock_study *study, const struct sleep *sleep);

/* parties.c. The first of the user's own functions, from that frame outward. */
const struct party_place *party_place_of(struct lock_study *study, const struct frame_chain *frames,
                                         size_t first);
/* Adds the votes up by function, and frees them. */
party_span count_votes(struct lock_study *study, vote_list *votes);

/* holders.c */
bool find_holders(struct lock_study *study, struct studied_lock *locks, size_t count,
                  struct error *error);
