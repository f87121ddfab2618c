#include "perfdata/clock_map.h"

#include "perfdata/read/reader.h"

enum {
    MOST_PAIRS = 1 << 22, /* twelve days' worth */
};

bool read_clock_map(struct reader *reader, const struct own_part *part, struct error *error)
{
    struct perf_file_private *private = reader->private;
    if (private->clock_map.count)
        return true;
    size_t count = min_u64(part->size / sizeof(struct clock_pair), MOST_PAIRS), sound = 0;
    struct clock_pair *pairs = arena_array(&private->memory.arena, count + 1, sizeof *pairs);
    if (!pairs)
        return FAIL_MEMORY(error);
    if (!perf_file_read_part(reader->file, part, 0, pairs, count * sizeof *pairs, error))
        return false;
    while (part->version == CLOCK_MAP_VERSION && sound < count &&
           (!sound || (pairs[sound].monotonic > pairs[sound - 1].monotonic &&
                       pairs[sound].recorded > pairs[sound - 1].recorded)))
        sound++;
    if (sound * sizeof *pairs != part->size)
        warnings_add(reader->warnings,
                     "%s: what relates its clock to the program's is damaged or needs a "
                     "newer auxc2c, so heap blocks and JIT code may have wrong names.",
                     reader->file->path);
    private->clock_map.items = pairs;
    private->clock_map.count = sound;
    return true;
}

uint64_t perf_file_time_of(const struct perf_file *file, uint64_t monotonic)
{
    const struct clock_pair *pair = file->private->clock_map.items;
    size_t count = file->private->clock_map.count;
    if (!count || !monotonic)
        return monotonic;
    if (monotonic < pair->monotonic)
        return max_u64(pair->recorded - min_u64(pair->recorded, pair->monotonic - monotonic), 1);
    const struct clock_pair *last = pair + count - 1;
    if (monotonic >= last->monotonic)
        return add_saturating(last->recorded, monotonic - last->monotonic);
    while (count > 1) {
        size_t half = count / 2;
        pair += pair[half].monotonic <= monotonic ? half : 0;
        count -= half;
    }
    double part =
        (double)(monotonic - pair->monotonic) / (double)(pair[1].monotonic - pair->monotonic);
    uint64_t span = min_u64(pair[1].recorded - pair->recorded, INT64_MAX);
    return pair->recorded + min_u64((uint64_t)(part * (double)span), span);
}
