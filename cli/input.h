/* The options of every command that reads a recording, and opening it by them. */
#pragma once

#include "cli/command.h"
#include "cli/console.h"
#include "pipeline/handles.h"

struct input_options {
    const char *path; /* NULL means perf.data */
    const char *name; /* for messages, where the path leads to a copy; or NULL */
    const char *itrace;
    bool no_itrace, ptwrite_addresses;
    const char *symfs, *vmlinux, *kallsyms, *build_id_cache;
    bool is_raw_pt;
    struct text_list elf_files, raw_files;
    const char *pt_cpu;
    uint64_t threads;
    bool force;
    unsigned verbose;
};

/* Four groups over the one struct, so that a command takes those it needs. */
extern const struct option_spec input_file_options[];
extern const struct option_spec input_trace_options[];
extern const struct option_spec input_symbol_options[];
extern const struct option_spec input_raw_pt_options[];

/* Opens the recording with the itrace options for `use`. On failure it says why and gives NULL. */
struct auxc2c_recording *input_open(const struct input_options *options, enum itrace_use use,
                                    struct progress_line *progress);
/*
 * Shows the recording's warnings and the failure, if any, closes it, and gives the exit status.
 * ERROR_CANCELLED stands for a reader of the output that has seen enough, which is no failure.
 */
int input_close(struct auxc2c_recording *handle, const struct error *failure);
