/* What to do with any tick at one address, worked out once from the code around it. */
#pragma once

#include "synth/code_reader.h"
#include "synth/timer/formula.h"
#include "synth/timer/path.h"

enum {
    MAX_PLANNED_ACCESSES = 8,
    RECENT_PLANS = 4096,
    MAX_ROUTES = MAX_PREDECESSORS,
};

struct planned_access {
    uint64_t ip;
    uint16_t size;
    uint16_t flags;  /* enum sample_flag */
    uint8_t address; /* a step, or NO_STEP */
    uint8_t weight;  /* its part of the tick; 0 for one that is only known to happen */
    uint8_t insn_length;
    bool is_past; /* before the tick, so true only if the core came by this route */
    /* Of one with weight: where it lies, should the address not follow. */
    bool is_thread_local;
    uint8_t anchor;      /* the step of the address without its index, or NO_STEP */
    uint8_t most, scale; /* the step of the index's largest value, or NO_STEP */
};

/* Something that holds if the core came by a route: the comparison of two steps, or the flags. */
struct check {
    uint8_t left, right;
    uint8_t bits; /* 0: `left` is the flags */
    bool is_and;
    uint8_t condition;
};

/* Memory whose value the tick shows. */
struct lesson {
    uint8_t address; /* NO_STEP: the value is the thread's base */
    uint8_t value, size;
};

/* One way of having come to the address. */
struct route {
    SPAN(const struct operation) steps;
    SPAN(const struct planned_access) accesses; /* those with weight first */
    SPAN(const struct check) checks;
    SPAN(const struct lesson) lessons;
    SPAN(const uint64_t) approach; /* its last instructions; given only where routes compete */
    /* How many of the steps the checks and weighted accesses need, and all the accesses. */
    uint8_t vital_steps, access_steps;
    uint8_t total_weight;
    bool reads_memory; /* in its vital steps */
    bool ends_in_access;
};

struct tick_plan {
    uint64_t function; /* the scope of learnt values */
    bool lacks_code;   /* the instruction at the address could not be decoded */
    bool is_held_up;   /* set with that: ticks wait for this place, and show nothing of it */
    bool past_is_lost; /* the code before it could not be decoded */
    bool has_unknown_routes;
    bool reads_memory, shows_thread_base, has_rival_access; /* of any route */
    /* At a join, the ways there, if one ends in an access; and otherwise none. */
    SPAN(struct route) routes;
    /* The only way; or at a join, one that assumes nothing about the past. */
    struct route main;
};

/* One thread's way to the plans. */
struct planner {
    struct code_reader readers[2]; /* for the machine's own code, and for 32-bit x86 on it */
    struct code_cache plans;
    struct code_item recent_plans[RECENT_PLANS];
    struct path_code code;
};

/* What all threads and scans of a recording share. */
struct plan_store {
    struct shared_code_cache functions, plans;
};

void plan_store_init(struct plan_store *store);
void plan_store_release(struct plan_store *store);
/* The memory that it has taken. Not while a planner uses it. */
size_t plan_store_size(const struct plan_store *store);

void planner_init(struct planner *planner, struct plan_store *store, struct machine *machine);
void planner_release(struct planner *planner);
/* Valid until `plans` is trimmed. NULL only without memory. */
const struct tick_plan *planner_plan(struct planner *planner, const struct code_place *place,
                                     bool is_i386);
