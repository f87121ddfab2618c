/* What `diff` and `merge` read: a recording, an archive or a saved report. */
#pragma once

#include "c2c/compare/digest.h"
#include "cli/input.h"

struct digest_options {
    struct input_options input;
    bool json;
    uint64_t line_size;
};

extern const struct option_spec digest_option_specs[];

/* Says what is wrong. `digest` starts as zeros; free it either way. */
bool digest_load(const struct digest_options *options, const char *path, struct digest *digest);
