/*
 * PART_NAMESPACES: threads as their containers know them, in lines of "TID TIME INNER_PID
 * INNER_TID" in hexadecimal. A line holds from its time until the tid's next.
 */
#pragma once

#include "perfdata/file.h"

enum {
    INNER_IDS_VERSION = 1,
};

struct inner_id {
    uint32_t tid, inner_pid, inner_tid;
    uint64_t time;
};

/* All zeros is empty; free with VEC_FREE. */
typedef VEC(struct inner_id) inner_ids;

void inner_ids_encode(struct buffer *out, const struct inner_id *id);
bool inner_ids_load(inner_ids *ids, const struct perf_file *file, struct warnings *warnings,
                    struct error *error);
/* Time 0 gives the last. NULL for a thread in no container. */
const struct inner_id *inner_ids_find(const inner_ids *ids, uint32_t tid, uint64_t time);
