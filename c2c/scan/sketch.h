/*
 * Finds the lines that several threads use and one writes, in fixed memory. Pairs of lines share
 * hashed slots. A slot only adds and ors, so the result is the same in any order.
 */
#pragma once

#include "c2c/scan/bitmap.h"

struct sketch_slot {
    uint32_t count_and_store; /* twice the samples, plus one if any was a store */
    uint32_t actor_bits;      /* the ones seen in actors' ids, then the zeros */
};

struct sketch {
    struct sketch_slot *slots;
    unsigned bits;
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

void sketch_merge(struct sketch *into, const struct sketch *other);

/* Ask each bitmap about `line >> 1`. */
struct line_choice {
    struct key_bitmap pairs;
    /* Those of `pairs` that were picked by lot, to tell what the ones that were dropped hold. */
    struct key_bitmap probes;
    uint64_t probe_one_in;
};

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
