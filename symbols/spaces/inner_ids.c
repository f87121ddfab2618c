#include "symbols/spaces/inner_ids.h"

#include <inttypes.h>

#include "base/search.h"
#include "symbols/jit/jit_files.h"
#include "symbols/own_text.h"

void inner_ids_encode(struct buffer *out, const struct inner_id *id)
{
    buffer_printf(out, "%x %" PRIx64 " %x %x\n", id->tid, id->time, id->inner_pid, id->inner_tid);
}

static bool add_line(void *context, const char *line)
{
    inner_ids *ids = context;
    uint64_t tid, time, inner_pid, inner_tid;
    if (!take_hex_field(&line, &tid) || !take_hex_field(&line, &time) ||
        !take_hex_field(&line, &inner_pid) || !take_hex_field(&line, &inner_tid))
        return true;
    return VEC_PUSH(
        ids, (struct inner_id){(uint32_t)tid, (uint32_t)inner_pid, (uint32_t)inner_tid, time});
}

static int by_tid_and_time(const void *left, const void *right)
{
    const struct inner_id *a = left, *b = right;
    return a->tid != b->tid ? compare_u64(a->tid, b->tid) : compare_u64(a->time, b->time);
}

bool inner_ids_load(inner_ids *ids, const struct perf_file *file, struct warnings *warnings,
                    struct error *error)
{
    if (!own_text_read(file, PART_NAMESPACES, INNER_IDS_VERSION, add_line, ids, warnings, error))
        return false;
    VEC_SORT(ids, by_tid_and_time);
    return true;
}

const struct inner_id *inner_ids_find(const inner_ids *ids, uint32_t tid, uint64_t time)
{
    const struct inner_id wanted = {.tid = tid, .time = time ? time : UINT64_MAX};
    size_t low = 0;
    SEARCH_PAST(low, ids->count, by_tid_and_time(&ids->items[low], &wanted) <= 0);
    return low && ids->items[low - 1].tid == tid ? &ids->items[low - 1] : NULL;
}
