#include "c2c/scan/sketch.h"

#include <math.h>

enum {
    /* A busy slot's samples fold into few rows, so it is charged for no more than this. */
    BUSY = 64,
    PROBED_SAMPLES = 2048,
    PLAIN_AT_A_GLANCE = 8, /* samples in a slot; a wrong guess costs only a second pass */
};

/* Samples to a slot, from which cold lines often meet in one. */
#define CROWDED 0.5

bool sketch_init(struct sketch *sketch, unsigned bits)
{
    *sketch =
        (struct sketch){pages_zeroed(BIT(bits) * sizeof *sketch->slots), NULL, bits, bits - 2};
    if (bits > SMALL_SKETCH_BITS)
        sketch->regions = pages_zeroed(BIT(sketch->region_bits) * sizeof *sketch->regions);
    return sketch->slots && (sketch->regions || bits <= SMALL_SKETCH_BITS);
}

void sketch_free(struct sketch *sketch)
{
    free(sketch->slots);
    free(sketch->regions);
    sketch->slots = sketch->regions = NULL;
}

static struct sketch_slot sum_of(struct sketch_slot first, struct sketch_slot second)
{
    uint32_t a = first.count_and_store, b = second.count_and_store;
    uint64_t count = min_u64((uint64_t)(a >> 1) + (b >> 1), UINT32_MAX >> 1);
    return (struct sketch_slot){(uint32_t)count << 1 | ((a | b) & 1),
                                first.actor_bits | second.actor_bits};
}

void sketch_merge(struct sketch *into, const struct sketch *other)
{
    for (size_t i = 0; i < BIT(into->bits); i++)
        into->slots[i] = sum_of(into->slots[i], other->slots[i]);
}

/* Writes only if that changes the slot, so that the threads do not fight over the regions. */
static void add_to_shared(struct sketch_slot *slot, struct sketch_slot more)
{
    struct sketch_slot old, sum;
    __atomic_load(slot, &old, __ATOMIC_RELAXED);
    do
        sum = sum_of(old, more);
    while ((sum.count_and_store != old.count_and_store || sum.actor_bits != old.actor_bits) &&
           !__atomic_compare_exchange(slot, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

static struct sketch_slot *region_of(const struct sketch *sketch, uint64_t pair)
{
    return &sketch->regions[key_slot(pair >> (REGION_SHIFT - 1), sketch->region_bits)];
}

static void send_tallies(const struct sketch *sketch, const struct pair_tally *tallies,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(sketch_slot_of(sketch, tallies[i].pair << 1), 1);
        __builtin_prefetch(region_of(sketch, tallies[i].pair));
    }
    for (size_t i = 0; i < count; i++) {
        struct sketch_slot more = tallies[i].slot;
        add_to_shared(sketch_slot_of(sketch, tallies[i].pair << 1), more);
        more.count_and_store &= 1;
        add_to_shared(region_of(sketch, tallies[i].pair), more);
    }
}

void sketch_send(const struct sketch *sketch, struct sketch_feed *feed)
{
    send_tallies(sketch, feed->outgoing, feed->outgoing_count);
    feed->outgoing_count = 0;
}

void sketch_send_all(const struct sketch *sketch, struct sketch_feed *feed)
{
    sketch_send(sketch, feed);
    send_tallies(sketch, feed->recent, COUNT_OF(feed->recent));
}

static bool is_shared(const struct sketch_slot *slot)
{
    return (slot->actor_bits & slot->actor_bits >> 16) && (slot->count_and_store & 1);
}

/* 0 unless the slot saw a store and more than one actor. */
static uint32_t shared_count(const struct sketch_slot *slot)
{
    return is_shared(slot) ? slot->count_and_store >> 1 : 0;
}

/* Exact up to BUSY, then one step for each doubling. */
static unsigned rank_of(uint32_t count)
{
    return count < BUSY ? count : BUSY + (unsigned)(__builtin_clz(BUSY) - __builtin_clz(count));
}

/* Also takes pairs that have a busy writer each and lie side by side: they may share by luck. */
static void choose_neighbours(const struct sketch *sketch, uint64_t least,
                              struct line_choice *choice)
{
    for (size_t i = 0; i < BIT(sketch->bits); i++) {
        const struct sketch_slot *slot = &sketch->slots[i];
        /* The hash multiplies, so the next pair's slot is a fixed way on, or one more. */
        for (size_t carry = 0; carry < 2 && slot->count_and_store >> 1 >= least; carry++) {
            size_t next = (i + key_slot(1, sketch->bits) + carry) % BIT(sketch->bits);
            const struct sketch_slot *other = &sketch->slots[next];
            if (other->count_and_store >> 1 < least || slot->actor_bits == other->actor_bits ||
                !(slot->count_and_store & other->count_and_store & 1))
                continue;
            key_bitmap_set_slot(&choice->pairs, i);
            key_bitmap_set_slot(&choice->pairs, next);
            key_bitmap_set_slot(&choice->neighbours, i);
            key_bitmap_set_slot(&choice->neighbours, next);
        }
    }
}

static bool choose_regions(const struct sketch *sketch, struct key_bitmap *regions)
{
    if (!key_bitmap_init(regions, sketch->region_bits))
        return false;
    for (size_t i = 0; i < BIT(sketch->region_bits); i++)
        if (is_shared(&sketch->regions[i]))
            key_bitmap_set_slot(regions, i);
    return true;
}

void line_choice_free(struct line_choice *choice)
{
    free(choice->pairs.words);
    free(choice->probes.words);
    free(choice->neighbours.words);
    free(choice->regions.words);
}

bool sketch_choose(const struct sketch *sketch, uint64_t budget, unsigned one_in,
                   struct line_choice *choice)
{
    if (!key_bitmap_init(&choice->pairs, sketch->bits) ||
        !key_bitmap_init(&choice->probes, sketch->bits) ||
        !key_bitmap_init(&choice->neighbours, sketch->bits) ||
        (sketch->regions && one_in == 1 && !choose_regions(sketch, &choice->regions)))
        return false;
    uint64_t rows[BUSY + 32] = {0}, all = 0;
    for (size_t i = 0; i < BIT(sketch->bits); i++) {
        uint32_t count = shared_count(&sketch->slots[i]);
        rows[rank_of(count)] += min_u64(count, BUSY);
        all += sketch->slots[i].count_and_store >> 1;
    }
    /* A slot of a crowded sketch must stand out from what its cold lines add up to. */
    uint64_t crowd = 0;
    for (size_t i = 0; i < BIT(sketch->bits); i++)
        crowd += min_u64(sketch->slots[i].count_and_store >> 1, 1 + (2 * all >> sketch->bits));
    double usual = (double)crowd / (double)BIT(sketch->bits);
    uint64_t least = usual * one_in < CROWDED ? 2 : (uint64_t)(2 + 2 * usual + 4 * sqrt(usual));
    least = one_in > 1 && least > 2 ? max_u64(least, PLAIN_AT_A_GLANCE) : least;
    unsigned lowest = COUNT_OF(rows);
    for (uint64_t spent = 0; lowest > 1 && (!spent || spent + rows[lowest - 1] <= budget);)
        spent += rows[--lowest];
    uint64_t left = 0;
    for (size_t i = 0; i < BIT(sketch->bits); i++) {
        uint32_t count = shared_count(&sketch->slots[i]);
        if (count >= least && rank_of(count) >= lowest)
            key_bitmap_set_slot(&choice->pairs, i);
        else
            left += one_in > 1 ? sketch->slots[i].count_and_store >> 1 : count;
    }
    choose_neighbours(sketch, max_u64(all / (one_in > 1 ? 200 : 100), 1), choice);
    /* A glance errs towards more probes, so that it has those of the whole. */
    left = one_in > 1 ? left * one_in / 5 * 4 : left;
    choice->probe_one_in = BIT(bits_for(left / PROBED_SAMPLES, 0, sketch->bits));
    for (size_t i = 0; left && i < BIT(sketch->bits); i += choice->probe_one_in) {
        if (key_bitmap_has_slot(&choice->pairs, i) ||
            (one_in == 1 && !shared_count(&sketch->slots[i])))
            continue;
        key_bitmap_set_slot(&choice->pairs, i);
        key_bitmap_set_slot(&choice->probes, i);
    }
    return true;
}

static bool is_plain(const struct sketch_slot *slot)
{
    return slot->count_and_store >> 1 >= 4;
}

bool sketch_choose_widely(const struct sketch *sketch, uint64_t budget, unsigned one_in,
                          struct key_bitmap *chosen)
{
    uint64_t rare_samples = 0;
    for (size_t i = 0; i < BIT(sketch->bits); i++)
        rare_samples += is_plain(&sketch->slots[i]) ? 0 : sketch->slots[i].count_and_store >> 1;
    if (rare_samples * one_in > budget / 2)
        return true;
    if (!key_bitmap_init(chosen, sketch->bits))
        return false;
    for (size_t i = 0; i < BIT(sketch->bits); i++)
        if (!is_plain(&sketch->slots[i]) || shared_count(&sketch->slots[i]))
            key_bitmap_set_slot(chosen, i);
    return true;
}
