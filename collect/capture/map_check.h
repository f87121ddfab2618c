/*
 * The kernel writes no record for mremap, and may drop those for mmap. This holds each running
 * process's list of mappings against what the records have said, and makes up the missing ones.
 */
#pragma once

#include "base/table.h"
#include "collect/target/procfs.h"

struct map_check {
    const struct system *system;
    struct table processes;
    VEC(uint32_t) alive; /* indexes into `processes`, in the order of their turns */
    size_t turn;
    unsigned patience;
    bool wants_all;        /* a trace does not show which processes run */
    uint64_t began, spent; /* by the wall clock, and in CPU time */
};

void map_check_init(struct map_check *check, const struct system *system, bool wants_all,
                    bool is_endless);
void map_check_free(struct map_check *check);

/* Takes the mappings, forks, execs and exits in order of time. False without memory. */
bool map_check_follow(struct map_check *check, const struct sideband_record *record);
void map_check_see_sample(struct map_check *check, uint32_t pid);

/*
 * Reads the lists that are due, or with `is_last` all that may have changed; false if there is
 * none. `time` is that of the latest record. A list may be ahead of the records, so those that the
 * kernel has written meanwhile must be followed before the comparison.
 */
bool map_check_read(struct map_check *check, uint64_t time, bool is_last);
/* The sink must not pass the records back. */
bool map_check_compare(struct map_check *check, const struct sideband_sink *sink,
                       struct error *error);
