/* What `record` and `run` share: the options that shape a recording, and making one. */
#pragma once

#include "cli/command.h"

struct record_request;
struct system;

struct record_options {
    const char *output, *source;
    struct text_list events;
    uint64_t frequency, period, load_latency;
    bool call_graph, heap, no_waits;
    const char *unwinding;
    bool all_user, all_kernel, user_registers, interrupt_registers, branch_stack, snapshots;
    bool addresses, weights, physical_addresses, is_always_on;
    const char *aux_size;

    struct text_list pids, tids;
    bool system_wide;
    const char *cpus, *cgroup;
    double delay, duration;
    uint64_t delay_ms;

    const char *compress, *max_size, *buffer_size, *pages;
    const char *build_id_cache;
    unsigned verbose;
    bool quiet, divert_output;
    const struct system *system; /* NULL for the real one */
};

extern const struct option_spec record_sampling_options[];
extern const struct option_spec record_hardware_options[];
extern const struct option_spec record_target_options[];
extern const struct option_spec record_file_options[];
extern const struct option_spec record_field_options[];

/* The groups for a command whose struct holds a record_options at offset `at`. */
/* clang-format off */
#define RECORD_OPTION_GROUPS(at)                                                                   \
    {"Sampling", record_sampling_options, (at)},                                                   \
    {"Hardware sources", record_hardware_options, (at)},                                           \
    {"Fields that perf must be asked for", record_field_options, (at)},                            \
    {"What to record, and when", record_target_options, (at)},                                     \
    {"The recording", record_file_options, (at)}
/* clang-format on */

/* Whether a value of --call-graph says how to record call chains, not how to show them. */
bool names_unwinding(const char *call_graph);

/* `program` is as below. The request must be freed whatever the result. */
bool record_request_parse(const struct record_options *options, char **program,
                          struct record_request *request, struct error *error);
void record_request_free(struct record_request *request);
/* Says why no better source was taken, if one was tried; `why` is the summary's `passed_over`. */
void tell_of_source(const struct record_options *options, const char *source, const char *why);

struct record_result {
    const char *path; /* NULL unless there is a recording to report on */
    int status;       /* a failing program's, or else the recorder's own */
    bool was_interrupted;
};

/* `program` ends with NULL and may be empty. With `report_follows`, the report shows the warnings.
 */
struct record_result record_with_options(const struct record_options *options, char **program,
                                         bool report_follows);
