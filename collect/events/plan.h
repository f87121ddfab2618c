/* The events that a source wants opened. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"
#include "collect/events/pmu.h"
#include "collect/request.h"

enum {
    DISTINCT_PERIODS = 64, /* after this many CPUs, the steps begin again */
};

struct planned_event {
    struct event_attr attr;
    const char *name;
    struct pmu pmu;
    id_list cpus;          /* where its PMU exists; empty means everywhere */
    uint32_t group_leader; /* the index of an earlier event, or its own */
    uint64_t period_step;  /* added to the period CPU by CPU, so that CPUs do not fire in step */
    bool has_aux;          /* it writes to an AUX ring */
    bool has_levels;       /* whether it sees user and kernel code is not ours to change */
    bool tracks;           /* it carries the sideband */
};

/* Starts as EVENT_PLAN_EMPTY. */
struct event_plan {
    VEC(struct planned_event) events;
    uint64_t frequency; /* as it will really be; 0 if the source counts events instead */
    struct slow_rate {
        uint64_t period, step; /* as in the first event; 0 if it has only one rate */
        uint64_t sweep_ns;     /* in this time, any two CPUs' ticks have met at every lag */
    } slow;
    struct warnings warnings; /* shown only if this plan is the one that opens */
    struct arena arena;       /* for names */
    const char *caveat;       /* what these events cannot show, for `doctor`; or NULL */
    bool kernel_is_unasked;   /* so what it lacks of the kernel is worth no warning */
    uint32_t concessions;     /* see fallback.h */
};

#define EVENT_PLAN_EMPTY ((struct event_plan){.warnings = WARNINGS_EMPTY})

/*
 * Adds a user-only event that samples IP, TID, TIME, CPU, PERIOD and, if asked for, the call chain.
 * The pointer holds until the next is added. NULL without memory.
 */
struct planned_event *plan_add_event(struct event_plan *plan, const struct record_request *request,
                                     const char *name, struct error *error);
/* The rate asked for, or `usual`, held to the kernel's limit; also sets `plan->frequency`. */
uint64_t plan_frequency(struct event_plan *plan, const struct system *system,
                        const struct record_request *request, uint64_t usual);
/* The general registers, as a mask for sample_regs_user; 0 for an architecture we cannot decode. */
uint64_t general_registers(enum arch arch);

/* Adds the timer's ticks, with registers and the top of the stack; `usual` is a rate as above. */
bool plan_add_ticks(struct event_plan *plan, const struct system *system,
                    const struct record_request *request, uint64_t usual, struct error *error);
/* Lets those ticks fall in the kernel too. The user's registers then show who called it. */
void plan_tick_in_kernel(struct planned_event *ticks, bool only_there);

/* Adds what is the same for every source: the CPUs, sideband, clock, inheritance and start. */
bool plan_complete(struct event_plan *plan, const struct system *system,
                   const struct record_request *request, struct error *error);
/* How many files the recorder must be able to open, with this plan on so many tasks. */
size_t plan_descriptors(const struct event_plan *plan, size_t tasks);
bool plan_sees_kernel(const struct event_plan *plan);
void event_plan_free(struct event_plan *plan);
