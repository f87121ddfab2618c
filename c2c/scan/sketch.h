/*
 * Finds the lines that several threads use and one writes, in fixed memory. Pairs of lines share
 * hashed slots. A slot only adds and ors, so the result is the same in any order. Most slots with
 * two threads only hold a private line of each, so a large sketch also has slots for whole regions.
 */
#pragma once

#include "c2c/scan/bitmap.h"

enum {
    SMALL_SKETCH_BITS = 14,
    REGION_SHIFT = 6, /* lines */
    TALLY_BITS = 12,
    MOST_OUTGOING = 256,
};

struct sketch_slot {
    _Alignas(uint64_t) uint32_t
        count_and_store; /* twice the samples, plus one if any was a store */
    uint32_t actor_bits; /* the ones seen in actors' ids, then the zeros */
};

struct sketch {
    struct sketch_slot *slots, *regions; /* a small one has no regions */
    unsigned bits, region_bits;
};

bool sketch_init(struct sketch *sketch, unsigned bits);
void sketch_free(struct sketch *sketch);

static inline struct sketch_slot *sketch_slot_of(const struct sketch *sketch, uint64_t line)
{
    return &sketch->slots[key_slot(line >> 1, sketch->bits)];
}

static inline void sketch_note(struct sketch_slot *slot, uint32_t actor, bool writes)
{
    uint32_t id = (actor ^ actor >> 16) & 0xffff;
    uint32_t room = slot->count_and_store < UINT32_MAX - 1;
    slot->count_and_store = (slot->count_and_store + 2 * room) | writes;
    slot->actor_bits |= id | ~id << 16;
}

/* For small sketches, of which each thread has its own. */
void sketch_merge(struct sketch *into, const struct sketch *other);

/* One thread's way into a large sketch, which all share. It sums up the busy lines by itself. */
struct sketch_feed {
    struct pair_tally {
        uint64_t pair;
        struct sketch_slot slot;
    } recent[1 << TALLY_BITS], outgoing[MOST_OUTGOING];
    size_t outgoing_count;
};

void sketch_send(const struct sketch *sketch, struct sketch_feed *feed);
void sketch_send_all(const struct sketch *sketch, struct sketch_feed *feed);

static inline struct sketch_slot *sketch_tally_of(const struct sketch *sketch,
                                                  struct sketch_feed *feed, uint64_t line)
{
    struct pair_tally *tally = &feed->recent[key_slot(line >> 1, TALLY_BITS)];
    if (tally->pair != line >> 1) {
        feed->outgoing[feed->outgoing_count++] = *tally;
        *tally = (struct pair_tally){.pair = line >> 1};
        if (feed->outgoing_count == MOST_OUTGOING)
            sketch_send(sketch, feed);
    }
    return &tally->slot;
}

/* Ask the bitmaps of pairs about `line >> 1`. */
struct line_choice {
    struct key_bitmap pairs;
    /* Those of `pairs` that were picked by lot, to tell what the ones that were dropped hold. */
    struct key_bitmap probes;
    uint64_t probe_one_in;
    struct key_bitmap neighbours; /* those of `pairs` that count in any region */
    struct key_bitmap regions;    /* by `line >> REGION_SHIFT`; without words, all count */
};

static inline bool line_choice_has(const struct line_choice *choice, uint64_t line)
{
    return key_bitmap_has(&choice->pairs, line >> 1) &&
           (!choice->regions.words || key_bitmap_has(&choice->regions, line >> REGION_SHIFT) ||
            key_bitmap_has(&choice->neighbours, line >> 1));
}

void line_choice_free(struct line_choice *choice);

/*
 * Chooses the busiest shared and written slots, as many as fit in about `budget` rows, and probes
 * the rest. The sketch saw one sample in `one_in`.
 */
bool sketch_choose(const struct sketch *sketch, uint64_t budget, unsigned one_in,
                   struct line_choice *choice);

/*
 * For a sketch of one sample in `one_in`: marks all slots but those that are plainly private or
 * only read. Leaves `chosen` without words if the rarely sampled lines would be too many to gather.
 */
bool sketch_choose_widely(const struct sketch *sketch, uint64_t budget, unsigned one_in,
                          struct key_bitmap *chosen);
