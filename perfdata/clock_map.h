/*
 * PART_CLOCK_MAP. A trace, and any record before Linux 4.1, can be timed only by the kernel's perf
 * clock. Programs know only CLOCK_MONOTONIC, which NTP steers. The recorder reads both every so
 * often.
 */
#pragma once

#include "perfdata/file.h"

enum {
    CLOCK_MAP_VERSION = 1,
};

/* The part is an array of these, ascending in both. */
struct clock_pair {
    uint64_t monotonic, recorded;
};

/* A time of CLOCK_MONOTONIC on the clock of the file's records. 0, for "not known", stays 0. */
uint64_t perf_file_time_of(const struct perf_file *file, uint64_t monotonic);
