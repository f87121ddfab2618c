/*
 * Measures the target's CPU time apart from the samples. A counting event gives the total, which
 * takes in every descendant; only the scheduler's accounts say how much of it was in the kernel.
 */
#pragma once

#include "collect/events/events.h"
#include "collect/target/processes.h"
#include "perfdata/usage_part.h"

/* Nanoseconds since some earlier moment; only differences mean anything. */
struct meter_reading {
    uint64_t time;
    uint64_t counted;
    struct cpu_times accounted;
    uint64_t busy, stolen; /* of the sampled CPUs, whatever ran there */
};

struct meter {
    const struct system *system;
    const struct record_request *request;
    const struct target *target;
    struct processes *processes;
    VEC(int) counters;
    struct meter_reading start, latest;
    struct cpu_times highest; /* a process takes its account with it when it exits */
    uint64_t next_glance;
};

/* Counts what it can: a counter that the kernel refuses leaves the accounts. */
void meter_open(struct meter *meter, const struct record_request *request,
                const struct target *target, const struct event_set *events,
                struct processes *processes);
/* Accepts a meter that is all zeros. */
void meter_close(struct meter *meter);

/* Call when sampling begins, and the second once the running processes are known. */
void meter_start(struct meter *meter);
void meter_start_accounts(struct meter *meter);
/* Call often; now and then it reads the accounts. */
void meter_glance(struct meter *meter);
/* Sets `has_times` and the wall, user and kernel times since the start. Returns how much of the CPU
 * time went by where events were not allowed to follow. */
uint64_t meter_read(struct meter *meter, struct usage_part *usage);
/* Makes the moment of the last meter_read the start. */
void meter_restart(struct meter *meter);
