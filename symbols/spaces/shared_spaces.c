#include "symbols/spaces/shared_spaces.h"

#include <inttypes.h>

#include "symbols/jit/jit_files.h"
#include "symbols/own_text.h"

struct birth {
    uint64_t pid, time;
};

struct shared_space {
    struct birth child;
    uint64_t other;
};

void shared_space_encode(struct buffer *out, const struct sideband_record *fork, uint32_t other)
{
    buffer_printf(out, "%x %" PRIx64 " %x\n", fork->pid, fork->time, other);
}

static bool add_line(void *shared, const char *line)
{
    struct shared_space parsed;
    if (!take_hex_field(&line, &parsed.child.pid) || !take_hex_field(&line, &parsed.child.time) ||
        !take_hex_field(&line, &parsed.other))
        return true;
    struct shared_space *entry = table_insert(shared, &parsed.child, NULL);
    if (entry)
        *entry = parsed;
    return entry != NULL;
}

bool shared_spaces_load(struct table *shared, const struct perf_file *file,
                        struct warnings *warnings, struct error *error)
{
    *shared = TABLE_OF(struct shared_space, struct birth);
    return own_text_read(file, PART_SHARED_SPACES, SHARED_SPACES_VERSION, add_line, shared,
                         warnings, error);
}

uint32_t shared_spaces_find(const struct table *shared, const struct sideband_record *fork)
{
    const struct shared_space *entry = table_find(shared, &(struct birth){fork->pid, fork->time});
    return entry ? (uint32_t)entry->other : UNKNOWN_ID;
}
