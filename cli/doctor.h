#pragma once

#include "collect/system.h"

struct doctor_options {
    bool json, self_test;
    double workload;
    const struct system *system; /* NULL for the real one */
};
