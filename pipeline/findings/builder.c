#include "pipeline/findings/builder.h"

void *builder_array(struct builder *builder, size_t count, size_t item_size)
{
    void *items = arena_array(builder->arena, count, item_size);
    builder->failed |= !items;
    return items;
}

void *builder_copy(struct builder *builder, const void *items, size_t count, size_t item_size)
{
    void *copy = arena_copy(builder->arena, items, count, item_size);
    builder->failed |= !copy;
    return copy;
}

const char *builder_text(struct builder *builder, const struct buffer *text)
{
    const char *copy = builder_copy(builder, buffer_text(text), text->size + 1, 1);
    builder->failed |= text->failed;
    return copy ? copy : "";
}

void builder_add_id(struct builder *builder, uint32_t id)
{
    id_list *ids = &builder->ids;
    if (id != UNKNOWN_ID && (!ids->count || ids->items[ids->count - 1] != id))
        builder->failed |= !VEC_PUSH(ids, id);
}

void builder_add_cpus(struct builder *builder, const struct row *row)
{
    for (uint64_t cpus = row->cpus; cpus; cpus &= cpus - 1)
        builder_add_id(builder, row->key.first_cpu + (uint32_t)__builtin_ctzll(cpus));
}

id_span builder_take_ids(struct builder *builder)
{
    id_span span;
    id_list_normalise(&builder->ids);
    BUILDER_KEEP(builder, &span, &builder->ids);
    builder->ids.count = 0;
    return span;
}

double share_of_cost(const struct survey *survey, uint64_t cost)
{
    return survey->cost ? (double)min_u64(cost, survey->cost) / (double)survey->cost : 0;
}
