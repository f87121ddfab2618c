/* What the user asked to record. Zero or NULL means the default. */
#pragma once

#include "base/id_list.h"

struct record_request {
    const char *output;
    bool is_live;              /* it has no end, so it goes to memory and is taken from there */
    const char *source;        /* a name from the table of sources; NULL takes the best */
    SPAN(const char *) events; /* -e */
    uint64_t frequency;        /* samples a second for each busy CPU */
    bool is_steady;            /* without a frequency, the timer keeps its first one */
    uint64_t period;           /* or events between samples */
    uint64_t load_latency;     /* cycles: faster loads are not sampled */
    bool call_graph, heap;
    bool no_waits;        /* threads that sleep are not looked at */
    uint32_t stack_bytes; /* to unwind the call graph from, instead of following frame pointers */
    bool all_user, all_kernel;
    uint64_t tick_fields; /* more bits of sample_type, which hardware sources have anyway */
    bool user_registers, interrupt_registers, branch_stack;
    bool snapshots;    /* keep only the trace before each SIGUSR2 and before the end */
    uint64_t aux_size; /* bytes of trace buffer for each CPU */

    /* With no pids, cgroup or `system_wide`, the program is recorded; else it only sets the end. */
    char *const *program; /* ends with NULL */
    bool divert_output;   /* its standard output goes to standard error */
    id_list pids;
    bool only_threads; /* `pids` are threads, and those that they start are left out */
    const char *cgroup;
    bool system_wide;
    id_list cpus; /* sample only on these */

    double delay, duration;    /* seconds */
    uint64_t max_size;         /* bytes of records */
    uint64_t ring_size;        /* bytes for each CPU */
    bool compresses, is_plain; /* with neither, only the timer is compressed */
    int compression_level;
    const char *build_id_cache; /* where binaries that would be lost are kept; default ~/.debug */
};

static inline bool request_records_program(const struct record_request *request)
{
    return request->program && !request->pids.count && !request->cgroup && !request->system_wide;
}
