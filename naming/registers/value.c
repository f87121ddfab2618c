#include "naming/registers/value.h"

#include "base/text.h"

static uint64_t magnitude(uint64_t number)
{
    return (int64_t)number < 0 ? -number : number;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    for (a = magnitude(a), b = magnitude(b); b;) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static struct progression sum_of(struct progression a, struct progression b)
{
    return (struct progression){a.offset + b.offset, common_divisor(a.stride, b.stride)};
}

static struct progression either_of(struct progression a, struct progression b)
{
    return (struct progression){
        (int64_t)a.offset < (int64_t)b.offset ? a.offset : b.offset,
        common_divisor(common_divisor(a.stride, b.stride), a.offset - b.offset)};
}

static void set_number(struct value *value, struct progression number, uint64_t unknown)
{
    value->kind = NUMBER_PLAIN;
    value->number = number;
    value->unknown = unknown;
    value->anchor = 0;
    value->module = NULL;
}

void value_set_constant(struct value *value, struct module *module, uint64_t constant)
{
    set_number(value, (struct progression){constant, 0}, 0);
    value->module = module;
    value->count = 0;
}

void value_set_unknown(struct value *value, uint64_t unknown)
{
    set_number(value, (struct progression){0, 1}, unknown);
    value->count = 0;
}

bool value_is_constant(const struct value *value)
{
    return value->kind == NUMBER_PLAIN && !value->number.stride;
}

static bool have_one_type(const struct pointer *a, const struct pointer *b)
{
    return a->type->core == b->type->core ||
           (a->type->size == b->type->size && !a->type->core->is_anonymous &&
            text_compare(a->type->core->name, b->type->core->name) == 0);
}

static bool tells_more(const struct pointer *a, const struct pointer *b)
{
    if (a->quality != b->quality)
        return a->quality > b->quality;
    if (!a->holder != !b->holder)
        return a->holder;
    if (a->holder && a->holder->size != b->holder->size)
        return a->holder->size > b->holder->size;
    return a->distance > b->distance;
}

void value_add_pointer(struct value *value, const struct pointer *pointer)
{
    if (type_complete(pointer->type)->core->kind == TYPE_VOID)
        return;
    struct pointer *weakest = NULL;
    for (size_t i = 0; i < value->count; i++) {
        struct pointer *other = &value->pointers[i];
        if (have_one_type(other, pointer) && other->at.offset == pointer->at.offset &&
            other->at.stride == pointer->at.stride &&
            other->type->is_primitive == pointer->type->is_primitive) {
            if (tells_more(pointer, other))
                *other = *pointer;
            return;
        }
        if (other->quality == NAME_NONE && (!weakest || other->type->size < weakest->type->size))
            weakest = other;
    }
    if (value->count < MAX_POINTERS)
        value->pointers[value->count++] = *pointer;
    else if (weakest)
        *weakest = *pointer;
}

void value_shift(struct value *value, uint64_t offset)
{
    value->number.offset += offset;
    for (size_t i = 0; i < value->count; i++)
        value->pointers[i].at.offset += offset;
}

void value_multiply(struct value *value, uint64_t factor)
{
    if (factor == 1 || value->kind == NUMBER_PENDING)
        return;
    if (value->kind == NUMBER_FRAME)
        value_set_unknown(value, 0);
    value->number.offset *= factor;
    value->number.stride *= factor;
    value->module = NULL;
    value->count = 0;
}

static void add_numbers(struct value *value, const struct value *other)
{
    struct progression sum = sum_of(value->number, other->number);
    if (magnitude(other->number.offset) > magnitude(value->number.offset))
        value->module = other->module;
    if (!value->number.stride || !other->number.stride || /* so that x * 2 + x gives 3 */
        (value->unknown && value->unknown == other->unknown)) {
        sum.stride = value->number.stride + other->number.stride;
        value->unknown = value->number.stride ? value->unknown : other->unknown;
    } else {
        value->unknown = 0;
    }
    value->number = sum;
    if (other->kind == NUMBER_FRAME && value->kind == NUMBER_FRAME) {
        set_number(value, (struct progression){0, 1}, 0);
    } else if (other->kind == NUMBER_FRAME) {
        value->kind = NUMBER_FRAME;
        value->anchor = other->anchor;
    }
}

void value_add(struct value *value, const struct value *other)
{
    if (value->kind == NUMBER_PENDING || other->kind == NUMBER_PENDING) {
        *value = (struct value){.kind = NUMBER_PENDING};
        return;
    }
    const struct value *base = other->count ? other : value, *index = other->count ? value : other;
    size_t count = index->count || index->kind != NUMBER_PLAIN ? 0 : base->count;
    for (size_t i = 0; i < count; i++) {
        value->pointers[i] = base->pointers[i];
        value->pointers[i].at = sum_of(base->pointers[i].at, index->number);
    }
    value->count = count;
    add_numbers(value, other);
}

static bool merge_pointer(struct pointer *pointer, const struct value *other)
{
    const struct pointer *match = NULL;
    for (size_t i = 0; i < other->count; i++)
        if (have_one_type(pointer, &other->pointers[i]) &&
            (!match || other->pointers[i].name == pointer->name))
            match = &other->pointers[i];
    if (!match)
        return false;
    pointer->at = either_of(pointer->at, match->at);
    if (pointer->name != match->name)
        *pointer =
            (struct pointer){.type = pointer->type,
                             .at = pointer->at,
                             .holder = pointer->holder == match->holder ? match->holder : NULL,
                             .source = pointer->source,
                             .is_from_caller = pointer->is_from_caller};
    return true;
}

void value_merge(struct value *value, const struct value *other)
{
    if (other->kind == NUMBER_PENDING)
        return;
    if (value->kind == NUMBER_PENDING) {
        *value = *other;
        return;
    }
    /* A null pointer is never the one that was used. */
    if (value_is_constant(value) && !value->number.offset) {
        for (value->count = 0; value->count < other->count; value->count++)
            value->pointers[value->count] = other->pointers[value->count];
    } else if (!value_is_constant(other) || other->number.offset) {
        size_t kept = 0;
        for (size_t i = 0; i < value->count; i++)
            if (merge_pointer(&value->pointers[i], other))
                value->pointers[kept++] = value->pointers[i];
        value->count = kept;
    }
    if (value->kind != other->kind || value->anchor != other->anchor)
        set_number(value, (struct progression){0, 1}, 0);
    else
        value->number = either_of(value->number, other->number);
    value->unknown = 0;
    if (value->module != other->module)
        value->module = NULL;
}
