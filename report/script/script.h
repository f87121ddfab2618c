/* The `script` command's output: one sample a line, as perf script lays it out, or as JSON. */
#pragma once

#include <stdio.h>

#include "synth/recording.h"

/* The texts are as the user typed them, or NULL. */
struct script_options {
    SPAN(const char *const) fields; /* each -F */
    const char *time, *pids, *tids, *cpus, *symbols, *comms, *binaries;
    bool nanoseconds, hide_call_graph, json;
    bool header, header_only, full_header;
    bool relative_times, delta_times;
    bool shows_mappings, shows_tasks, shows_switches, shows_losses, shows_namespaces, shows_cgroups;
    bool inlined, no_inline; /* with neither, text has inlined frames and JSON has not */
    bool no_demangle, full_source_paths, kernel_paths;
    bool has_max_stack;
    uint64_t max_stack, max_blocks;
    bool pads_binaries;   /* before callindent, as --call-trace does */
    bool as_trace_events; /* the call tree, in place of the samples */
};

/* Finds mistakes in the options before any recording is read. */
bool script_check(const struct script_options *options, struct error *error);
/* Fails with ERROR_CANCELLED if the reader of `out` goes away. */
bool script_write(struct recording *recording, const struct script_options *options, FILE *out,
                  struct error *error);
