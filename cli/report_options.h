/* What `report` and `run` share: the options that shape a report, and making one. */
#pragma once

#include "cli/gate_options.h"
#include "cli/input.h"
#include "experiment/cost.h"

struct report_options {
    struct input_options input;
    struct gate_options gate;

    bool brief, stdio, tui, json, stats;
    bool profile;
    const char *html, *pprof, *source_root, *event, *annotate;
    uint64_t top;

    uint64_t line_size;
    bool double_line, show_all;
    const char *coalesce;
    const char *time, *pids, *tids, *cpus, *cgroup;

    const char *display, *call_graph;
    unsigned node_info;
    bool full_symbols, no_source, stitch_lbr;

    /* Fills a cost for each finding and gives the exit status; or NULL. */
    int (*measure)(const void *context, const struct analysis *analysis,
                   struct measured_cost *costs);
    const void *measure_context;
};

extern const struct option_spec report_output_options[];
extern const struct option_spec report_view_options[]; /* that show no measured costs */
extern const struct option_spec report_analysis_options[];
extern const struct option_spec report_table_options[];

/* The groups for a command whose struct holds a report_options at offset `at`; all but -i. */
/* clang-format off */
#define REPORT_OPTION_GROUPS(at)                                                                   \
    {"Report", report_output_options, (at)},                                                       \
    {"Report", report_view_options, (at)},                                                         \
    {"As a CI gate", gate_option_specs, (at) + offsetof(struct report_options, gate)},              \
    {"Analysis", report_analysis_options, (at)},                                                   \
    {"The tables of perf c2c", report_table_options, (at)},                                        \
    {"Traces", input_trace_options, (at) + offsetof(struct report_options, input)},                \
    {"Symbols", input_symbol_options, (at) + offsetof(struct report_options, input)}
/* clang-format on */

/* The option, "--html" or "--pprof", whose file is standard output; or NULL. */
const char *report_file_on_stdout(const struct report_options *options);
/* Says what is wrong with the options, so that `run` can stop before it records. */
bool report_options_check(const struct report_options *options);
/* Analyses the recording at `path` (NULL: perf.data) and shows it. Returns the exit status. */
int report_recording(const struct report_options *options, const char *path);
