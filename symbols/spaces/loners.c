#include "symbols/spaces/loners.h"

#include "base/table.h"

enum {
    /* With so few lost, hardly any thread has lost both its start and its end. */
    SAMPLES_FOR_A_LOST_RECORD = 1000,
};

static bool shows_everything(const struct perf_file *file)
{
    bool has_data_mappings = false;
    VEC_EACH (event, &file->events)
        has_data_mappings |= (event->attr.flags & ATTR_MMAP_DATA) != 0;
    return has_data_mappings &&
           file->lost_samples <= file->record_counts[RECORD_SAMPLE] / SAMPLES_FOR_A_LOST_RECORD;
}

static bool list_written_objects(const struct spaces *spaces, struct table *written)
{
    VEC_EACH (space, &spaces->all)
        VEC_EACH (placed, &(*space)->mappings)
            if (placed->mapping.shared && placed->is_writable &&
                !table_insert(written, &placed->object, NULL))
                return false;
    return true;
}

static bool maps_any_of(const struct space *space, const struct table *objects)
{
    VEC_EACH (placed, &space->mappings)
        if (placed->object && table_find(objects, &placed->object))
            return true;
    return false;
}

bool spaces_find_loners(struct spaces *spaces, const struct perf_file *file)
{
    if (!shows_everything(file))
        return true;
    struct table written = TABLE_OF(uint64_t, uint64_t);
    bool ok = list_written_objects(spaces, &written);
    /* A child inherits its parent's mappings, but none of its threads. */
    VEC_EACH (space, &spaces->all)
        (*space)->is_alone = ok && (*space)->start_time && !(*space)->same_as &&
                             (!(*space)->forked_from || (*space)->forked_from->is_alone) &&
                             !maps_any_of(*space, &written);
    VEC_EACH (space, &spaces->all)
        (*space)->is_alone &= !(*space)->has_threads;
    table_free(&written);
    return ok;
}
