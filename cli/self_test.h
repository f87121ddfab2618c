/* Records a built-in workload whose answer is known, and checks what a report makes of it. */
#pragma once

#include "base/error.h"
#include "collect/source.h"

enum self_test_result {
    SELF_TEST_NOT_RUN,
    SELF_TEST_PASSED,
    SELF_TEST_FAILED,
    SELF_TEST_SKIPPED,
};

struct self_test {
    enum self_test_result result;
    char detail[1100];
};

void self_test_run(const struct collect_source *source, const struct system *system,
                   struct self_test *test);
/* What the test records, as `auxc2c doctor --workload SECONDS`. */
bool self_test_workload(double seconds, struct error *error);
