/* Which samples an analysis looks at. */
#pragma once

#include "base/id_list.h"
#include "synth/recording.h"

/* All zeros lets everything pass. */
struct sample_filter {
    uint64_t from_time, until_time;
    id_list pids, tids, cpus;
    VEC(uint64_t) cgroups;
};

/* Restricts the filter to a cgroup and those below it. */
bool filter_add_cgroup(struct sample_filter *filter, const struct perf_file *file, const char *path,
                       struct error *error);
void filter_free(struct sample_filter *filter);

bool filter_is_empty(const struct sample_filter *filter);
bool filter_allows_thread(const struct sample_filter *filter, uint32_t pid, uint32_t tid);
/* Copies the samples that pass to `kept`, and returns how many. */
size_t filter_samples(const struct sample_filter *filter, const struct recording *recording,
                      const struct sample *samples, size_t count, struct sample *kept);
