/* --fail-on, which makes `run` and `report` a CI gate. */
#pragma once

#include "c2c/analysis.h"
#include "cli/command.h"

struct gate_options {
    struct text_list rules, accepted;
    struct text_files accepted_files;
};

extern const struct option_spec gate_option_specs[];

/* Says what is wrong with the options, if anything. */
bool gate_options_check(const struct gate_options *options);
/* Names the findings that fail the gate, and returns the exit status. */
int gate_status(const struct gate_options *options, const struct analysis *analysis);
