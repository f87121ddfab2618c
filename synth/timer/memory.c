#include "synth/timer/memory.h"

enum {
    LEAST_SIGHTINGS = 2,
};

struct cell_key {
    uint64_t address, function;
    uint32_t tid, size;
};

struct learned_cell {
    struct cell_key key;
    uint64_t value;
    uint32_t sightings;
    bool varies;
    bool is_closed; /* its round is over */
    bool is_known;
};

void learnt_memory_init(struct learnt_memory *memory)
{
    *memory = (struct learnt_memory){.cells = TABLE_OF(struct learned_cell, struct cell_key)};
}

void learnt_memory_clear(struct learnt_memory *memory)
{
    table_free(&memory->cells);
    learnt_memory_init(memory);
}

bool learnt_memory_end_round(struct learnt_memory *memory)
{
    bool has_learnt = false;
    for (size_t i = 0; i < memory->cells.count; i++) {
        struct learned_cell *cell = table_at(&memory->cells, i);
        /* A thread keeps its base for life, so one sighting of that will do. */
        uint32_t least = cell->key.size ? LEAST_SIGHTINGS : 1;
        cell->is_known = !cell->varies && cell->sightings >= least;
        cell->is_closed = true;
        has_learnt |= cell->is_known;
    }
    memory->wishers = (struct function_set){0};
    memory->wants_thread_base = false;
    return has_learnt;
}

bool memory_sampled(const struct tick_view *view, uint64_t address, unsigned size, uint64_t *value)
{
    uint64_t offset = address - view->sp;
    if (view->stack.size < size || offset > view->stack.size - size)
        return false;
    if ((offset | 7) < view->stack.size &&
        load_u64(view->stack.bytes + (offset & ~UINT64_C(7))) == REMOVED_WORD)
        return false;
    *value = 0;
    for (unsigned i = size; i-- > 0;)
        *value = *value << 8 | view->stack.bytes[offset + i];
    return true;
}

static bool recall(struct learnt_memory *memory, const struct cell_key *key, uint64_t *value)
{
    const struct learned_cell *cell;
    if (memory->notes_wishes) {
        bool added = false;
        cell = table_insert(&memory->cells, key, &added);
        if (added && key->size)
            function_set_add(&memory->wishers, key->function);
        memory->wants_thread_base |= added && !key->size;
        memory->failed |= !cell;
    } else {
        cell = table_find(&memory->cells, key);
    }
    if (!cell || !cell->is_known)
        return false;
    *value = cell->value;
    return true;
}

static void observe(struct learnt_memory *memory, const struct cell_key *key, uint64_t value)
{
    struct learned_cell *cell = table_find(&memory->cells, key);
    if (!cell || cell->is_closed)
        return;
    cell->varies |= cell->sightings && cell->value != value;
    cell->value = value;
    cell->sightings++;
}

bool memory_learnt(struct tick_view *view, uint64_t address, unsigned size, uint64_t *value)
{
    struct cell_key key = {address, view->function, view->tid, size};
    return recall(view->memory, &key, value);
}

void memory_observe(struct tick_view *view, uint64_t address, unsigned size, uint64_t value)
{
    observe(view->memory, &(struct cell_key){address, view->function, view->tid, size}, value);
}

bool memory_thread_base(struct tick_view *view, uint64_t *value)
{
    if (!view->in_kernel)
        return recall(view->memory, &(struct cell_key){.tid = view->tid}, value);
    *value = view->cpu_offset;
    return view->cpu_offset != 0;
}

void memory_observe_thread_base(struct tick_view *view, uint64_t value)
{
    if (!view->in_kernel)
        observe(view->memory, &(struct cell_key){.tid = view->tid}, value);
}
