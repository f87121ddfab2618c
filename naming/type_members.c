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

typedef VEC(struct member) member_list;

static struct type *complete(struct type *type, unsigned depth);

/* False for a virtual base class, whose place only the running program knows. */
static bool read_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute location;
    Dwarf_Op *ops;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(die, DW_AT_data_member_location, &location) ||
        die_number(die, DW_AT_data_member_location, offset))
        return true;
    if (dwarf_getlocation(&location, &ops, &count) != 0 || count != 1 ||
        ops[0].atom != DW_OP_plus_uconst)
        return false;
    *offset = ops[0].number;
    return true;
}

static void place_bit_field(Dwarf_Die *die, uint64_t bits, struct member *member)
{
    uint64_t first = member->offset * 8, from_top, unit = member->size;
    if (!die_number(die, DW_AT_data_bit_offset, &first) &&
        die_number(die, DW_AT_bit_offset, &from_top)) {
        die_number(die, DW_AT_byte_size, &unit);
        first += unit * 8 - from_top - bits;
    }
    member->bit_size = (uint8_t)min_u64(bits, UINT8_MAX);
    member->offset = first / 8;
    member->size = (first % 8 + member->bit_size + 7) / 8;
}

static void read_member(struct type *record, Dwarf_Die *die, member_list *list, unsigned depth)
{
    struct member member = {.is_base_class = dwarf_tag(die) == DW_TAG_inheritance, .die = *die};
    uint64_t bits;
    if (dwarf_hasattr(die, DW_AT_declaration) || !read_offset(die, &member.offset))
        return;
    member.name = member.is_base_class ? NULL : dwarf_diename(die);
    member.type = complete(type_of(record->types, die, record->language), depth + 1);
    member.size = member.type->size;
    if (!die_number(die, DW_AT_alignment, &member.alignment) || !member.alignment)
        member.alignment = member.type->alignment;
    if (die_number(die, DW_AT_bit_size, &bits))
        place_bit_field(die, bits, &member);
    const struct type *core = member.type->core;
    bool is_empty = core->kind == TYPE_RECORD && !core->members.count &&
                    (member.is_base_class ? core->size == 1 : record->language == LANGUAGE_RUST);
    if (!is_empty && member.offset <= record->size)
        STORE_PUSH(record->types->store, list, member);
}

static void read_members(struct type *record, Dwarf_Die *parent, member_list *list, unsigned depth)
{
    DIE_EACH (die, parent) {
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_member || tag == DW_TAG_inheritance) {
            read_member(record, die, list, depth);
        } else if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) &&
                   depth < LIMIT_TYPE_DEPTH) {
            record->members_overlap = true;
            read_members(record, die, list, depth + 1);
        }
    }
}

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
        read_members(record, &record->die, &list, depth);
    sort_members(&list);
    STORE_KEEP(record->types->store, &record->members, &list);
    bool is_packed = false;
    for (size_t i = 0; i < record->members.count; i++) {
        struct member *member = &record->members.items[i];
        uint64_t end = i + 1 < record->members.count ? member[1].offset : record->size;
        /* Its type is defined in another binary. */
        if (!member->size && member->type->core->kind == TYPE_RECORD &&
            dwarf_hasattr(&member->type->core->die, DW_AT_declaration))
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
    if (dwarf_tag(&type->die) == DW_TAG_atomic_type)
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
    Dwarf_Die unit;
    uint8_t address_size;
    if (!type->size && dwarf_diecu(&type->die, &unit, &address_size, NULL) &&
        (type->kind == TYPE_POINTER || dwarf_tag(&type->die) == DW_TAG_ptr_to_member_type))
        type->size = address_size;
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
    if (!die_number(&type->die, DW_AT_byte_size, &type->size) || type->size > MAX_TYPE_SIZE)
        type->size = 0;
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
    uint64_t stated;
    if (die_number(&type->die, DW_AT_alignment, &stated) && stated)
        type->alignment = stated;
    return type;
}

struct type *type_complete(struct type *type)
{
    return complete(type, 0);
}
