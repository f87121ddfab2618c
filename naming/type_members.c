/* The sizes, alignments and members of types. */
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "naming/types.h"
#include "naming/vocabulary.h"

enum {
    /* A larger type that is named like a lock is a data structure with fields of its own. */
    MAX_LOCK_SIZE = 64,
};

/* Keeps sums of offsets and sizes far from overflow. */
#define MAX_TYPE_SIZE BIT(48)

static struct type *complete(struct type *type, unsigned depth);

/* Stable, so that bit-fields and a union's members keep their order. Most lists come sorted. */
static void sort_members(member_list *list)
{
    for (size_t i = 1; i < list->count; i++) {
        struct member member = list->items[i];
        size_t at = i;
        for (; at && list->items[at - 1].offset > member.offset; at--)
            list->items[at] = list->items[at - 1];
        list->items[at] = member;
    }
}

/* A union of a lock and an array of bytes, such as LWLockPadded. */
static bool is_padded_lock(const struct type *record)
{
    if (!record->is_union || record->members.count != 2)
        return false;
    const struct type *lock = record->members.items[0].type;
    const struct type *padding = record->members.items[1].type->core;
    return lock->is_primitive && is_named_like_lock(lock->name) && padding->kind == TYPE_ARRAY &&
           padding->target->size == 1;
}

static bool is_primitive_record(const struct type *record, const char *name)
{
    if (is_known_primitive(name) || is_padded_lock(record))
        return true;
    if (record->is_library || record->size > MAX_LOCK_SIZE)
        return false;
    if (record->members.count == 1 && is_named_like_atomic(name))
        return !record->has_arrays;
    /* A lock together with other fields is what the lock protects. */
    VEC_EACH (member, &record->members)
        if (record->members.count > 1 && !record->is_union && member->type->is_primitive &&
            is_named_like_lock(member->type->name))
            return false;
    return is_named_like_lock(name);
}

/* libstdc++ declares as bytes what make_shared and the nodes of its containers hold. */
static bool read_stored_value(struct type *record, member_list *list, unsigned depth)
{
    struct type *value =
        record->is_library && text_starts_with(record->name, "__gnu_cxx::__aligned_")
            ? type_argument(record)
            : NULL;
    if (!value || (value = complete(value, depth + 1))->size != record->size)
        return false;
    struct member member = {.type = value, .size = value->size, .alignment = value->alignment};
    STORE_PUSH(record->types->store, list, member);
    return true;
}

static void complete_record(struct type *record, unsigned depth)
{
    member_list list = {0};
    record->members_overlap = record->is_union;
    if (!read_stored_value(record, &list, depth))
        record->types->reader->members(record, &list, depth);
    for (size_t i = 0; i < list.count; i++)
        list.items[i].rank = i;
    sort_members(&list);
    STORE_KEEP(record->types->store, &record->members, &list);
    bool is_packed = false;
    for (size_t i = 0; i < record->members.count; i++) {
        struct member *member = &record->members.items[i];
        uint64_t end = i + 1 < record->members.count ? member[1].offset : record->size;
        /* Its type is defined in another binary. */
        if (!member->size && member->type->core->kind == TYPE_RECORD &&
            member->type->core->is_only_declared)
            member->size = end - member->offset;
        record->has_arrays |= member->type->has_arrays;
        record->alignment = max_u64(record->alignment, member->alignment);
        is_packed |= !member->bit_size && member->offset % member->alignment;
    }
    if (is_packed || record->size % record->alignment) {
        record->is_packed = true;
        record->alignment = 1;
        VEC_EACH (member, &record->members)
            member->alignment = 1;
    }
    record->is_primitive = is_primitive_record(record, record->name);
}

static void take_over(struct type *type, const struct type *from)
{
    type->core = from->core;
    type->size = from->size;
    type->alignment = from->alignment;
    type->is_primitive = from->is_primitive;
    type->has_arrays = from->has_arrays;
}

static void complete_alias(struct type *type, unsigned depth)
{
    take_over(type, complete(type->target, depth + 1));
    if (type->is_atomic)
        type->is_primitive = true;
    else if (!type->is_anonymous && type->core->kind == TYPE_RECORD)
        type->is_primitive |= is_primitive_record(type->core, type->name);
    else if (!type->is_anonymous && type->core->kind == TYPE_SCALAR)
        type->is_primitive |= is_known_primitive(type->name) || is_named_like_lock(type->name);
}

static void complete_array(struct type *type, unsigned depth)
{
    const struct type *element = complete(type->target, depth + 1);
    if (__builtin_mul_overflow(type->count, element->size, &type->size) ||
        type->size > MAX_TYPE_SIZE)
        type->size = type->count = 0;
    type->alignment = element->alignment;
    type->has_arrays = true;
}

static void complete_scalar(struct type *type)
{
    if (type->size)
        type->alignment = min_u64(type->size & -type->size, 16);
}

static struct type *complete(struct type *type, unsigned depth)
{
    if (type->core)
        return type;
    if (depth >= LIMIT_TYPE_DEPTH)
        return &type->types->nothing;
    type->core = type;
    type->alignment = 1;
    type->size = type->stated_size <= MAX_TYPE_SIZE ? type->stated_size : 0;
    /* Every link is replaced by what was completed, which is void where the depth ran out. */
    if (type->kind == TYPE_ALIAS || type->kind == TYPE_ARRAY)
        type->target = complete(type->target, depth + 1);
    struct type *definition = type->kind == TYPE_RECORD ? type_definition(type) : type;
    if (definition != type)
        take_over(type, complete(definition, depth + 1));
    else if (type->kind == TYPE_RECORD)
        complete_record(type, depth);
    else if (type->kind == TYPE_ALIAS)
        complete_alias(type, depth);
    else if (type->kind == TYPE_ARRAY)
        complete_array(type, depth);
    else
        complete_scalar(type);
    if (type->stated_alignment)
        type->alignment = type->stated_alignment;
    return type;
}

struct type *type_complete(struct type *type)
{
    return complete(type, 0);
}

struct type *type_complete_below(struct type *part, unsigned depth)
{
    return complete(part, depth + 1);
}
