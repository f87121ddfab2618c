#include "c2c/scan/sketch.h"

enum {
    /* A busy slot's samples fold into few rows, so it is charged for no more than this. */
    BUSY = 64,
    ROW_BUDGET = 200000,
};

bool sketch_init(struct sketch *sketch, unsigned bits)
{
    *sketch = (struct sketch){pages_zeroed(BIT(bits) * sizeof *sketch->slots), bits};
    return sketch->slots;
}

void sketch_free(struct sketch *sketch)
{
    free(sketch->slots);
    sketch->slots = NULL;
}

void sketch_merge(struct sketch *into, const struct sketch *other)
{
    for (size_t i = 0; i < BIT(into->bits); i++) {
        uint32_t a = into->slots[i].count_and_store, b = other->slots[i].count_and_store;
        uint64_t count = min_u64((uint64_t)(a >> 1) + (b >> 1), UINT32_MAX >> 1);
        into->slots[i].count_and_store = (uint32_t)count << 1 | ((a | b) & 1);
        into->slots[i].actor_bits |= other->slots[i].actor_bits;
    }
}

/* 0 unless the slot saw a store and more than one actor. */
static uint32_t shared_count(const struct sketch_slot *slot)
{
    bool several = slot->actor_bits & slot->actor_bits >> 16;
    return several && (slot->count_and_store & 1) ? slot->count_and_store >> 1 : 0;
}

/* Exact up to BUSY, then one step for each doubling. */
static unsigned rank_of(uint32_t count)
{
    return count < BUSY ? count : BUSY + (unsigned)(__builtin_clz(BUSY) - __builtin_clz(count));
}

bool sketch_choose(const struct sketch *sketch, uint64_t least, struct key_bitmap *chosen)
{
    if (!key_bitmap_init(chosen, sketch->bits))
        return false;
    uint64_t rows[BUSY + 32] = {0};
    for (size_t i = 0; i < BIT(sketch->bits); i++) {
        uint32_t count = shared_count(&sketch->slots[i]);
        rows[rank_of(count)] += min_u64(count, BUSY);
    }
    unsigned lowest = COUNT_OF(rows);
    for (uint64_t spent = 0; lowest > 1 && (!spent || spent + rows[lowest - 1] <= ROW_BUDGET);)
        spent += rows[--lowest];
    for (size_t i = 0; i < BIT(sketch->bits); i++) {
        uint32_t count = shared_count(&sketch->slots[i]);
        if (count >= least && rank_of(count) >= lowest)
            key_bitmap_set_slot(chosen, i);
    }
    return true;
}

static bool is_plain(const struct sketch_slot *slot)
{
    return slot->count_and_store >> 1 >= 4;
}

bool sketch_choose_widely(const struct sketch *sketch, unsigned one_in, struct key_bitmap *chosen)
{
    uint64_t rare_samples = 0;
    for (size_t i = 0; i < BIT(sketch->bits); i++)
        rare_samples += is_plain(&sketch->slots[i]) ? 0 : sketch->slots[i].count_and_store >> 1;
    if (rare_samples * one_in > ROW_BUDGET / 2)
        return true;
    if (!key_bitmap_init(chosen, sketch->bits))
        return false;
    for (size_t i = 0; i < BIT(sketch->bits); i++)
        if (!is_plain(&sketch->slots[i]) || shared_count(&sketch->slots[i]))
            key_bitmap_set_slot(chosen, i);
    return true;
}
