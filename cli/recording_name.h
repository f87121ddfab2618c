/* Keeps two recorders that run in one folder, as under `ctest -j`, from taking each other's file.
 */
#pragma once

#include <limits.h>

#include "cli/record_options.h"

struct recording_name {
    char path[PATH_MAX + 16];
    int folder; /* holds the claim; or -1 */
};

/*
 * Claims the options' output until the release. If another auxc2c has it, then with `may_differ`
 * the output becomes FILE.2, FILE.3 and so on; without, this says so and fails.
 */
bool recording_name_claim(struct recording_name *name, struct record_options *options,
                          bool may_differ);
void recording_name_release(struct recording_name *name);
