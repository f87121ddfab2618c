#include "decoder/unknowns.h"

void unknowns_clear(struct unknowns *unknowns)
{
    unknowns->items[0] = (struct unknown){.is_known = true, .is_inherited = true};
    unknowns->count = 1;
    unknowns->has_conflict = false;
}

static bool fits(const struct unknowns *unknowns, struct term term, unsigned bits)
{
    return bits >= 64 || (!term.offset && unknowns->items[term.unknown].bits <= bits);
}

struct term unknowns_derive(struct unknowns *unknowns, const struct operation *how, struct term a,
                            struct term b)
{
    if (!operation_computes(how))
        return unknowns_add(unknowns, how->bits);
    if (!a.unknown && !b.unknown)
        return term_constant(operation_compute(how, a.offset, b.offset));
    bool is_sum = how->kind == OP_SUM;
    if ((is_sum || how->kind == OP_MULTIPLE) && how->bits == 64 && !b.unknown)
        return (struct term){operation_compute(how, a.offset, b.offset), a.unknown};
    if (is_sum && !a.unknown && how->scale == 1 &&
        fits(unknowns, b,
             how->index_bits - (unsigned)(how->index_signed && how->index_bits < 64))) {
        struct term sum = {a.offset + b.offset + how->constant, b.unknown};
        if (fits(unknowns, sum, how->bits))
            return sum;
    }
    struct term result = unknowns_add(unknowns, how->bits);
    struct unknown *made = &unknowns->items[result.unknown];
    made->how = *how;
    made->a = a;
    made->b = b;
    made->is_inherited =
        unknowns->items[a.unknown].is_inherited && unknowns->items[b.unknown].is_inherited;
    return result;
}

void unknowns_learn(struct unknowns *unknowns, struct term term, uint64_t value)
{
    struct unknown *unknown = &unknowns->items[term.unknown];
    value -= term.offset;
    if (unknown->is_known ? unknown->value != value
                          : extend_bits(value, unknown->bits, false) != value) {
        unknowns->has_conflict = true;
        return;
    }
    unknown->value = value;
    unknown->is_known = true;
}

/* A result tells only as many bits of an operand as went into it. */
static void learn_low_bits(struct unknowns *unknowns, struct term term, uint64_t value,
                           unsigned bits)
{
    if (fits(unknowns, term, bits))
        unknowns_learn(unknowns, term, extend_bits(value, bits, false));
}

static void undo(struct unknowns *unknowns, const struct unknown *result)
{
    const struct operation *how = &result->how;
    uint64_t a, b, factor = how->kind == OP_SUM ? how->scale : how->constant;
    bool has_a = term_value(unknowns, result->a, &a), has_b = term_value(unknowns, result->b, &b);
    if (has_b && !has_a) {
        learn_low_bits(unknowns, result->a, result->value - operation_compute(how, 0, b),
                       how->bits);
    } else if (has_a && !has_b && (factor == 1 || factor == UINT64_MAX)) {
        learn_low_bits(unknowns, result->b, (result->value - operation_compute(how, a, 0)) * factor,
                       (unsigned)min_u64(how->bits, how->index_bits));
    }
}

void unknowns_solve(struct unknowns *unknowns, uint32_t first, struct word_oracle *oracle)
{
    struct unknown *start = unknowns->items + first, *end = unknowns->items + unknowns->count;
    for (const struct unknown *at = end; at-- > start;)
        if (at->is_known && (at->how.kind == OP_SUM || at->how.kind == OP_MULTIPLE))
            undo(unknowns, at);
    for (struct unknown *at = start; at < end; at++) {
        uint64_t a, b;
        if (at->how.kind != OP_UNKNOWN) {
            if (term_value(unknowns, at->a, &a) && term_value(unknowns, at->b, &b))
                unknowns_learn(unknowns, (struct term){0, (uint32_t)(at - unknowns->items)},
                               operation_compute(&at->how, a, b));
        } else if (oracle && at->is_loaded_word && !at->is_known &&
                   term_value(unknowns, at->a, &a)) {
            at->is_known = oracle->ask(oracle, a, at->how.constant, &at->value);
        }
    }
}
