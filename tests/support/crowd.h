/* A machine of any size, sampled in memory. Its threads use the data of the running test. */
#pragma once

#include "pipeline/findings/conclude.h"

enum {
    CROWD_TICK_NS = 312000,
};

/* What a thread is doing at one instant. Without an address, it is private work. */
struct deed {
    const volatile void *address;
    uint16_t size;
    uint16_t flags; /* SAMPLE_HITM says that it is in a fight, which only `has_snoops` reveals */
    uint32_t generation; /* of threads that come and go */
};

struct instant {
    uint32_t thread, threads;
    uint64_t time;
    uint64_t *dice;
    double parameter;
};

struct crowd {
    struct deed (*act)(struct instant instant);
    double parameter;
    uint32_t cpus; /* with a thread each */
    uint64_t nanoseconds, seed;
    bool has_snoops; /* a PMU samples it, and not a timer */
    bool migrates;   /* every thread moves to another CPU each millisecond */
    unsigned workers;
};

struct crowd_report {
    struct analysis analysis;
    size_t rows, most_moments; /* of the evidence */
    struct recording *recording;
    struct namer *namer;
    struct arena arena;
};

/* Fails the test if that does not work. `path` is for a scratch file. */
void crowd_analyze(const char *path, struct crowd crowd, struct crowd_report *report);
void crowd_report_free(struct crowd_report *report);
