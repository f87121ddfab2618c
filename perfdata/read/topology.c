/* Which CPUs share a core, a socket or a node, and which memory a node has. */
#include "base/id_list.h"
#include "base/limits.h"
#include "perfdata/read/reader.h"

/* Reads a CPU list and sets one field of the place of each CPU in it. */
static void place_cpus(struct reader *reader, struct cursor *in, size_t field, uint32_t value)
{
    const struct cpu_place nowhere = {UNKNOWN_ID, UNKNOWN_ID, UNKNOWN_ID};
    struct perf_file_private *private = reader->private;
    const char *text = take_string(reader, in);
    id_list cpus = {0};
    in->failed = !text || reader->listed_cpus > 16 * (uint64_t)LIMIT_CPUS ||
                 !id_list_parse(&cpus, text, LIMIT_CPUS);
    reader->listed_cpus += cpus.count;
    for (size_t i = 0; i < cpus.count && !in->failed; i++) {
        while (private->cpus.count <= cpus.items[i] && !reader->out_of_memory)
            reader->out_of_memory = !VEC_PUSH(&private->cpus, nowhere);
        if (!reader->out_of_memory)
            memcpy((char *)&private->cpus.items[cpus.items[i]] + field, &value, sizeof value);
    }
    VEC_FREE(&cpus);
}

static void place_by_lists(struct reader *reader, struct cursor *in, size_t field)
{
    uint32_t count = cursor_u32(in);
    for (uint32_t i = 0; i < count && !in->failed; i++)
        place_cpus(reader, in, field, i);
}

/* The core ids that follow the lists repeat between sockets and dies, so the lists are used. */
void parse_cpu_topology(struct reader *reader, struct cursor *in)
{
    place_by_lists(reader, in, offsetof(struct cpu_place, socket));
    place_by_lists(reader, in, offsetof(struct cpu_place, core));
    if (in->failed)
        VEC_EACH (cpu, &reader->private->cpus)
            cpu->socket = cpu->core = UNKNOWN_ID;
}

void parse_numa_topology(struct reader *reader, struct cursor *in)
{
    for (uint32_t left = cursor_u32(in); left && !in->failed; left--) {
        uint32_t node = cursor_u32(in);
        cursor_take(in, 16); /* total and free memory */
        place_cpus(reader, in, offsetof(struct cpu_place, node), node);
    }
    if (in->failed)
        VEC_EACH (cpu, &reader->private->cpus)
            cpu->node = UNKNOWN_ID;
}

static void add_block(struct reader *reader, struct memory_range block)
{
    struct perf_file_private *private = reader->private;
    struct memory_range *last =
        private->ranges.count ? &private->ranges.items[private->ranges.count - 1] : NULL;
    if (last && last->node == block.node && last->end == block.start)
        last->end = block.end;
    else
        reader->out_of_memory |= !VEC_PUSH(&private->ranges, block);
}

void parse_memory_topology(struct reader *reader, struct cursor *in)
{
    const size_t most_ranges = 1 << 20;
    in->failed |= cursor_u64(in) != 1;
    uint64_t block = cursor_u64(in);
    for (uint64_t left = cursor_u64(in); left && !in->failed; left--) {
        uint32_t node = (uint32_t)cursor_u64(in);
        cursor_u64(in);
        uint64_t bits = cursor_u64(in);
        in->failed |= bits && (!block || bits > UINT64_MAX / block - 64);
        for (uint64_t first = 0; first < bits && !in->failed; first += 64) {
            for (uint64_t word = cursor_u64(in); word; word &= word - 1) {
                uint64_t start = (first + (uint64_t)__builtin_ctzll(word)) * block;
                add_block(reader, (struct memory_range){start, start + block, node});
            }
            in->failed |= reader->private->ranges.count > most_ranges;
        }
    }
    if (in->failed)
        reader->private->ranges.count = 0;
}
