/*
 * Gives the ticks of one job their accesses. Ticks help each other out, but only within the job,
 * so what it yields does not depend on which jobs ran before.
 */
#pragma once

#include "synth/sample.h"
#include "synth/timer/plan.h"

struct tick {
    const struct tick_plan *plan; /* NULL if it was in a guest or a hypervisor */
    const struct spin_site *spin; /* NULL unless it is in a loop that can spin */
    uint64_t ip;
    struct tick_view view;
};

enum {
    TICKS_AHEAD = 4,
    /* A route is dismissed when a join has this many ticks for each one on the way there. */
    DISMISSAL_RATIO = 4,
};

/* A job outgrows the core's cache, so a loop over its ticks asks for each a little before. */
static inline void tick_prefetch(const struct tick *tick)
{
    __builtin_prefetch(tick->plan);
    for (size_t at = 0; tick->view.registers.values && at <= 128; at += 64)
        __builtin_prefetch(tick->view.registers.values + at);
}

struct resolver {
    struct learnt_memory memory;
    struct table visits; /* how many ticks a thread had at an address */
    struct table spin_tallies;
};

struct resolved_access {
    const struct planned_access *planned;
    uint64_t address;
};

/* One that the tick may have waited for, which is only known to lie in some part of memory. */
struct lost_access {
    const struct planned_access *planned;
    uint64_t anchor; /* the start of its array; the stack pointer for a thread-local one */
    uint64_t reach;  /* in bytes from there, or 0 if that is not known */
    bool is_thread_local;
};

struct resolution {
    struct resolved_access accesses[MAX_PLANNED_ACCESSES];
    struct lost_access lost[MAX_PLANNED_ACCESSES];
    size_t count, lost_count;
    unsigned total_weight;    /* that of accesses without an address included */
    bool is_guess;            /* the way into a join was likely, not proven */
    enum blindness blindness; /* leaving `lost` aside */
};

void resolver_init(struct resolver *resolver);
void resolver_release(struct resolver *resolver);

/* A check whose values are not to be had rules nothing out. */
bool check_fails(const struct check *check, const struct results *results);
bool find_address(const struct planned_access *planned, const struct results *results,
                  uint64_t *address);

/* Forgets the last job and learns from this one. Fails only without memory. */
bool resolver_study(struct resolver *resolver, struct tick *ticks, size_t count);
/* How many ticks the tick's thread had at an address, in a function with joins or spins. */
uint64_t resolver_visits(const struct resolver *resolver, const struct tick *tick, uint64_t ip);
void resolver_resolve(const struct resolver *resolver, struct tick *tick,
                      struct resolution *resolution);
