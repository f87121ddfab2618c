/* A plan, opened: a descriptor for each event, task and CPU, and a ring for each CPU. */
#pragma once

#include "collect/events/plan.h"
#include "collect/events/ring.h"
#include "collect/target/target.h"
#include "perfdata/writer.h"

struct event_descriptor {
    int fd;
    uint32_t event, ring; /* indexes into the plan and the rings */
    uint32_t tid;         /* UNKNOWN_ID for a whole CPU */
    uint64_t id;
    bool is_slow;    /* see two_rates.h */
    bool is_retired; /* one on the whole CPU has taken over */
};

struct event_set {
    const struct system *system;
    struct event_plan plan;
    VEC(struct event_descriptor) descriptors; /* ring by ring */
    VEC(struct ring) rings;
    size_t ring_size, aux_size; /* for each CPU; `aux_size` is 0 without a trace */
    bool snapshots;             /* the kernel overwrites the AUX rings */
    bool is_slow, is_over;
    bool sees_outsiders; /* opened on whole CPUs, though the target is only some processes */
    struct time_conversion clock; /* not valid if records are timed by CLOCK_MONOTONIC */
    struct pollfd *polled;        /* one for each ring, then the caller's */
    size_t *watched;              /* for each ring, the descriptor that is polled */
};

/* Opens `events->plan`, giving up what the kernel refuses and the result can do without. */
bool events_open(struct event_set *events, const struct record_request *request,
                 const struct target *target, struct error *error);
/* Frees the plan too. Accepts a set that is all zeros or already closed. */
void events_close(struct event_set *events);

void events_enable(struct event_set *events, bool enable);
/* Only the events that write to one ring's AUX area. */
void events_enable_traces(const struct event_set *events, uint32_t ring, bool enable);
/* Tells the writer of each event, with its ids. */
bool events_describe(const struct event_set *events, struct perf_writer *writer,
                     struct error *error);
/* Sleeps until a ring is half full or `other_fd` is readable. False once every task has gone. */
bool events_wait(struct event_set *events, int other_fd, int timeout_ms);
