#include "naming/relayout.h"

#include "base/limits.h"
#include "base/text.h"

enum {
    MOST_TYPES_MEASURED = 100000, /* a damaged file can make a type contain itself */
};

struct footprint {
    uint64_t size, alignment;
};

struct measuring {
    const struct relayout *items;
    size_t count;
    unsigned budget;
};

bool can_take_gaps(const struct type_layout *type)
{
    return type->is_owned && type->members.count &&
           (!type->is_union || type->declared->language == LANGUAGE_RUST);
}

bool is_same_type(const struct type_layout *a, const struct type_layout *b)
{
    return a == b || (a->size == b->size && a->members.count == b->members.count &&
                      text_compare(a->name, b->name) == 0 && !a->declared == !b->declared &&
                      (!a->declared || (text_compare(a->declared->at, b->declared->at) == 0 &&
                                        a->declared->column == b->declared->column)));
}

size_t last_cut(const struct type_layout *record, size_t first, size_t last)
{
    for (; last > first; last--) {
        const struct type_member *member = &record->members.items[last], *before = member - 1;
        bool shares_unit = member->bit_size && (member->offset % member->alignment ||
                                                before->offset + before->size > member->offset);
        if (!shares_unit && member->declaration && !member->is_base_class)
            break;
    }
    return last;
}

bool is_plain_record(const struct type_layout *record)
{
    uint64_t end = 0;
    VEC_EACH (member, &record->members) {
        if (member->bit_size || member->is_base_class || !member->declaration ||
            member->offset != align_up(end, member->alignment))
            return false;
        end = member->offset + member->size;
    }
    return record->size == align_up(end, record->alignment);
}

void members_at(const struct type_layout *record, uint64_t start, uint64_t end, size_t *first,
                size_t *last)
{
    *first = NO_MEMBER;
    *last = 0;
    for (size_t i = 0; i < record->members.count; i++) {
        const struct type_member *member = &record->members.items[i];
        bool is_open = record->ends_in_array && i + 1 == record->members.count;
        if (member->offset < end && (start < member->offset + member->size || is_open)) {
            *first = min_u64(*first, i);
            *last = i;
        }
    }
}

bool layout_holds(const struct type_layout *whole, uint64_t offset, const struct type_layout *part)
{
    for (unsigned depth = 0; depth < LIMIT_TYPE_DEPTH && offset < whole->size; depth++) {
        size_t first, last;
        if (!offset && is_same_type(whole, part))
            return true;
        members_at(whole, offset, offset + 1, &first, &last);
        if (first == NO_MEMBER || whole->is_union)
            break;
        offset -= whole->members.items[last].offset;
        whole = whole->members.items[last].type;
    }
    return false;
}

void widen_to_field(const struct type_layout *record, size_t index, uint64_t *start, uint64_t *end)
{
    uint64_t base = 0;
    for (unsigned depth = 0; depth < LIMIT_TYPE_DEPTH; depth++) {
        const struct type_member *member = &record->members.items[index];
        size_t last;
        base += member->offset;
        record = member->type;
        members_at(record, *start - base, *start - base + 1, &index, &last);
        if (!can_take_gaps(record) || index == NO_MEMBER) {
            *start = min_u64(*start, base);
            *end = max_u64(*end, base + member->size);
            return;
        }
    }
}

static struct footprint measure(struct measuring *work, const struct type_layout *type,
                                const struct declaration *declared, unsigned depth);

static struct footprint measure_record(struct measuring *work, const struct type_layout *record,
                                       const struct relayout *change, unsigned depth)
{
    bool aligns = change && change->aligns;
    bool is_rust = record->declared->language == LANGUAGE_RUST;
    /* Rust's own order leaves no holes; a gap between members brings the declared order. */
    bool is_dense = is_rust && !(change && change->gaps.items->before < record->members.count);
    struct footprint whole = {0, max_u64(record->alignment, aligns ? change->line_size : 1)};
    const struct gap *gap = change ? change->gaps.items : NULL,
                     *gaps_end = change ? gap + change->gaps.count : NULL;
    uint64_t old_end = 0, growth = 0;
    for (size_t i = 0; i < record->members.count; i++) {
        const struct type_member *member = &record->members.items[i];
        struct footprint part = measure(work, member->type, member->declared, depth + 1);
        uint64_t alignment = member->bit_size ? 1 : max_u64(part.alignment, member->alignment);
        /* What DWARF does not explain, such as unnamed bit-fields, stays as it is. */
        uint64_t start = whole.size;
        if (!is_rust &&
            (member->bit_size || member->offset != align_up(old_end, member->alignment)))
            start += member->offset - old_end;
        if (gap != gaps_end && gap->before == i)
            start = aligns ? (gap++, align_up(start, change->line_size)) : start + gap++->bytes;
        growth += part.size - member->type->size;
        whole.size = align_up(start, alignment) + member->size + (part.size - member->type->size);
        whole.alignment = max_u64(whole.alignment, record->is_packed ? 1 : alignment);
        old_end = member->offset + member->size;
    }
    if (is_dense || record->is_union || record->is_packed)
        whole.size = record->size + growth;
    else if (!is_rust && record->size != align_up(old_end, record->alignment))
        whole.size += record->size - old_end;
    whole.size =
        align_up(whole.size + (gap != gaps_end && !aligns ? gap->bytes : 0), whole.alignment);
    return whole;
}

/* As it is after the changes; `declared` is the variable or member that has the type. */
static struct footprint measure(struct measuring *work, const struct type_layout *type,
                                const struct declaration *declared, unsigned depth)
{
    const struct relayout *own = NULL;
    if (depth >= LIMIT_TYPE_DEPTH || !work->budget)
        return (struct footprint){type->size, type->alignment};
    work->budget--;
    VEC_EACH (change, work) {
        if (!change->gaps.count && change->target == declared)
            return (struct footprint){change->new_size,
                                      change->aligns ? change->line_size : type->alignment};
        if (change->gaps.count && is_same_type(change->type, type))
            own = change;
    }
    if (type->element && type->element->size) {
        struct footprint element = measure(work, type->element, NULL, depth + 1);
        return (struct footprint){type->size / type->element->size * element.size,
                                  element.alignment};
    }
    return type->members.count && !type->is_primitive
               ? measure_record(work, type, own, depth)
               : (struct footprint){type->size, type->alignment};
}

uint64_t size_after(const struct type_layout *type, const struct relayout *changes, size_t count)
{
    struct measuring work = {changes, count, MOST_TYPES_MEASURED};
    return measure(&work, type, NULL, 0).size;
}
