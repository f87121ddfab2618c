#include <stdlib.h>

#include "base/id_list.h"
#include "base/table.h"
#include "perfdata/write/encode.h"

/* The CPUs, or the memory, of one node, socket or core. */
struct group {
    uint32_t id;
    id_list members;
};

static void add_member(struct table *groups, uint32_t id, size_t member, struct buffer *out)
{
    if (id == UNKNOWN_ID)
        return;
    struct group *group = table_insert(groups, &id, NULL);
    if (!group || !VEC_PUSH(&group->members, (uint32_t)member))
        out->failed = true;
}

static void free_groups(struct table *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        VEC_FREE(&((struct group *)table_at(groups, i))->members);
    table_free(groups);
}

static void put_cpu_list(struct buffer *out, const struct group *group)
{
    struct buffer text = {0};
    ids_format(&text, group->members.items, group->members.count);
    encode_string(out, buffer_text(&text));
    out->failed |= text.failed;
    buffer_free(&text);
}

static void put_cpu_lists(struct buffer *out, const struct table *groups)
{
    buffer_u32(out, (uint32_t)groups->count);
    for (size_t i = 0; i < groups->count; i++)
        put_cpu_list(out, table_at(groups, i));
}

bool encode_cpu_topology(const struct perf_features *features, struct buffer *out)
{
    struct table sockets = TABLE_OF(struct group, uint32_t), cores = sockets;
    for (size_t cpu = 0; cpu < features->cpus.count; cpu++) {
        add_member(&sockets, features->cpus.items[cpu].socket, cpu, out);
        add_member(&cores, features->cpus.items[cpu].core, cpu, out);
    }
    put_cpu_lists(out, &sockets);
    put_cpu_lists(out, &cores);
    for (size_t cpu = 0; cpu < cpu_slots(features); cpu++) {
        bool known = cpu < features->cpus.count;
        buffer_u32(out, known ? features->cpus.items[cpu].core : UNKNOWN_ID);
        buffer_u32(out, known ? features->cpus.items[cpu].socket : UNKNOWN_ID);
    }
    bool any = sockets.count || cores.count;
    free_groups(&sockets);
    free_groups(&cores);
    return any;
}

bool encode_numa_topology(const struct perf_features *features, struct buffer *out)
{
    struct table nodes = TABLE_OF(struct group, uint32_t);
    for (size_t cpu = 0; cpu < features->cpus.count; cpu++)
        add_member(&nodes, features->cpus.items[cpu].node, cpu, out);
    buffer_u32(out, (uint32_t)nodes.count);
    for (size_t i = 0; i < nodes.count; i++) {
        const struct group *node = table_at(&nodes, i);
        buffer_u32(out, node->id);
        buffer_u64(out, 0); /* total and free memory */
        buffer_u64(out, 0);
        put_cpu_list(out, node);
    }
    bool any = nodes.count;
    free_groups(&nodes);
    return any;
}

static void put_node_memory(const struct perf_features *features, const struct group *node,
                            uint64_t block, struct buffer *out)
{
    uint64_t blocks = 0;
    VEC_EACH (index, &node->members)
        blocks = max_u64(blocks, features->memory.items[*index].end / block);
    buffer_u64(out, node->id);
    buffer_u64(out, blocks);
    buffer_u64(out, blocks);
    uint8_t *bitmap = buffer_extend(out, align_up(blocks, 64) / 8);
    VEC_EACH (index, &node->members) {
        const struct memory_range *range = &features->memory.items[*index];
        for (uint64_t bit = range->start / block; bitmap && bit < range->end / block; bit++)
            bitmap[bit / 8] |= (uint8_t)(1u << (bit % 8));
    }
}

bool encode_memory_topology(const struct perf_features *features, struct buffer *out)
{
    const uint64_t version = 1, most_bits = UINT64_C(1) << 28;
    uint64_t edges = 0, top = 0;
    struct table nodes = TABLE_OF(struct group, uint32_t);
    for (size_t i = 0; i < features->memory.count; i++) {
        const struct memory_range *range = &features->memory.items[i];
        edges |= range->start | range->end;
        top = max_u64(top, range->end);
        add_member(&nodes, range->node, i, out);
    }
    uint64_t block = edges & -edges;
    bool fits = block && nodes.count && top / block <= most_bits / nodes.count;
    if (fits) {
        buffer_u64(out, version);
        buffer_u64(out, block);
        buffer_u64(out, nodes.count);
        for (size_t i = 0; i < nodes.count; i++)
            put_node_memory(features, table_at(&nodes, i), block, out);
    }
    free_groups(&nodes);
    return fits;
}
