#include "c2c/scan/filter.h"

#include <stdlib.h>

#include "base/text.h"

static int order_cgroups(const void *a, const void *b)
{
    return compare_u64(load_u64(a), load_u64(b));
}

static bool is_within(const char *path, const char *ancestor)
{
    path += strspn(path, "/");
    ancestor += strspn(ancestor, "/");
    size_t length = strlen(ancestor);
    while (length && ancestor[length - 1] == '/')
        length--;
    return !length || (strncmp(path, ancestor, length) == 0 && strchr("/", path[length]));
}

bool filter_add_cgroup(struct sample_filter *filter, const struct perf_file *file, const char *path,
                       struct error *error)
{
    static const char mount_point[] = "/sys/fs/cgroup/";
    bool recorded = false;
    VEC_EACH (event, &file->events)
        recorded |= (event->attr.sample_type & PERF_SAMPLE_CGROUP) != 0;
    if (!recorded)
        return FAIL(error, ERROR_USAGE,
                    "%s: its samples do not say which cgroup they are from; record with -a or "
                    "--cgroup (perf: --all-cgroups), or filter by process",
                    file->path);
    const char *wanted = text_starts_with(path, mount_point) ? path + strlen(mount_point) : path;
    VEC_EACH (record, &file->sideband)
        if (record->type == RECORD_CGROUP && is_within(record->cgroup.path, wanted) &&
            !VEC_PUSH(&filter->cgroups, record->cgroup.id))
            return FAIL_MEMORY(error);
    if (!filter->cgroups.count)
        return FAIL(error, ERROR_USAGE,
                    "%s: no cgroup '%s' was recorded; 'auxc2c dump' lists the CGROUP records",
                    file->path, path);
    VEC_SORT(&filter->cgroups, order_cgroups);
    return true;
}

void filter_free(struct sample_filter *filter)
{
    VEC_FREE(&filter->pids);
    VEC_FREE(&filter->tids);
    VEC_FREE(&filter->cpus);
    VEC_FREE(&filter->cgroups);
}

bool filter_is_empty(const struct sample_filter *filter)
{
    return !filter->from_time && !filter->until_time && !filter->pids.count &&
           !filter->tids.count && !filter->cpus.count && !filter->cgroups.count;
}

static bool allows(const id_list *list, uint32_t id)
{
    return !list->count || ids_contain(list->items, list->count, id);
}

bool filter_allows_thread(const struct sample_filter *filter, uint32_t pid, uint32_t tid)
{
    return allows(&filter->pids, pid) && allows(&filter->tids, tid);
}

static bool passes(const struct sample_filter *filter, const struct recording *recording,
                   const struct sample *sample)
{
    if (sample->time < filter->from_time ||
        (filter->until_time && sample->time > filter->until_time) ||
        !filter_allows_thread(filter, sample->pid, sample->tid) ||
        !allows(&filter->cpus, sample->cpu))
        return false;
    if (!filter->cgroups.count)
        return true;
    struct sample_detail detail;
    sample_detail(recording, sample, &detail);
    return bsearch(&detail.cgroup, filter->cgroups.items, filter->cgroups.count,
                   sizeof detail.cgroup, order_cgroups);
}

size_t filter_samples(const struct sample_filter *filter, const struct recording *recording,
                      const struct sample *samples, size_t count, struct sample *kept)
{
    size_t passed = 0;
    for (size_t i = 0; i < count; i++)
        if (passes(filter, recording, &samples[i]))
            kept[passed++] = samples[i];
    return passed;
}
