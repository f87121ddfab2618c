/*
 * Values that are not known yet, and how each was made from others. When some are learnt, the rest
 * follow: forward by doing the operations, and backward by undoing them.
 */
#pragma once

#include "decoder/operation.h"

/* An unknown plus a number. Unknown 0 is zero, so such a term is a constant. */
struct term {
    uint64_t offset;
    uint32_t unknown;
};

struct unknown {
    uint64_t value;
    struct term a, b;     /* its operands; of a loaded word, `a` is the address */
    struct operation how; /* of a loaded word, `constant` is the time */
    uint32_t new_number;
    uint8_t bits; /* those above are zero */
    bool is_known, is_loaded_word;
    bool is_inherited; /* it is made only of values that earlier code might have told */
};

/* The owner provides `items`, and sees to it that there is room. */
struct unknowns {
    struct unknown *items;
    uint32_t count;
    bool has_conflict; /* one was found to have two values */
};

static inline struct term term_constant(uint64_t value)
{
    return (struct term){value, 0};
}

static inline bool term_equals(struct term a, struct term b)
{
    return a.offset == b.offset && a.unknown == b.unknown;
}

static inline bool term_value(const struct unknowns *unknowns, struct term term, uint64_t *value)
{
    const struct unknown *unknown = &unknowns->items[term.unknown];
    *value = unknown->value + term.offset;
    return unknown->is_known;
}

static inline struct term unknowns_add(struct unknowns *unknowns, unsigned bits)
{
    struct unknown *unknown = &unknowns->items[unknowns->count];
    unknown->how.kind = OP_UNKNOWN;
    unknown->value = unknown->new_number = 0;
    unknown->bits = (uint8_t)bits;
    unknown->is_known = unknown->is_loaded_word = unknown->is_inherited = false;
    return (struct term){0, unknowns->count++};
}

void unknowns_clear(struct unknowns *unknowns);

/* unknowns_apply, for all but a plain offset. */
struct term unknowns_derive(struct unknowns *unknowns, const struct operation *how, struct term a,
                            struct term b);

static inline struct term unknowns_apply(struct unknowns *unknowns, const struct operation *how,
                                         struct term a, struct term b)
{
    if (operation_is_offset(how))
        return (struct term){a.offset + how->constant, a.unknown};
    return unknowns_derive(unknowns, how, a, b);
}

void unknowns_learn(struct unknowns *unknowns, struct term term, uint64_t value);

/* Says what a word of memory held at some time, if that is known. */
struct word_oracle {
    bool (*ask)(struct word_oracle *oracle, uint64_t address, uint64_t time, uint64_t *value);
};

/* Works out what follows for the unknowns from `first` on. `oracle` may be NULL. */
void unknowns_solve(struct unknowns *unknowns, uint32_t first, struct word_oracle *oracle);
