/* Where the gaps go, and how large the compiler will then make things. */
#include "base/limits.h"
#include "base/text.h"
#include "c2c/advice/steps.h"

enum {
    MOST_TYPES_MEASURED = 100000, /* a damaged file can make a type contain itself */
    LINES_OF_SMALL_RECORD = 4,
};

struct footprint {
    uint64_t size, alignment;
};

/* Each compilation unit has its own copy of a type. */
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

/* Whether its members alone give its layout: no bit-fields, bases, or padding that DWARF omits. */
static bool is_plain(const struct type_layout *record)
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

/* Aligning moves members against the lines, and could put one from a quiet line beside a hot one.
 */
static bool was_all_seen(const struct edit_plan *plan, const struct edit *edit)
{
    const struct data_name *data = edit->example;
    VEC_EACH (level, &data->levels) {
        if (level->type != edit->type || !level->is_placed)
            continue;
        uint64_t start = data->field_extent.start - level->lead;
        const struct type_member *first = edit->type->members.items,
                                 *last = first + edit->type->members.count - 1;
        return (start + last->offset) / plan->line_size <=
               (start + first->size - 1) / plan->line_size;
    }
    return false;
}

static int order_feuds(const void *first, const void *second)
{
    const struct member_feud *a = first, *b = second;
    if (a->edit != b->edit)
        return compare_u64(a->edit, b->edit);
    return a->second != b->second ? compare_u64(a->second, b->second)
                                  : compare_u64(b->first, a->first);
}

/* Three members in a row that take turns need two gaps, where two groups would need one. */
static bool can_regroup(const struct edit *edit, const struct member_feud *feuds, size_t count)
{
    const struct type_layout *record = edit->type;
    VEC_EACH (member, &record->members)
        if (member->bit_size || record->ends_in_array)
            return false;
    for (size_t i = 1; i < edit->gaps.count; i++) {
        const struct gap *left = &edit->gaps.items[i - 1], *right = left + 1;
        bool are_friends = right->before < record->members.count;
        for (size_t at = 0; at < count; at++)
            are_friends &= feuds[at].first >= left->before || feuds[at].second < right->before ||
                           feuds[at].second == record->members.count;
        if (are_friends)
            return true;
    }
    return false;
}

/* The fewest gaps that part every feud: each goes as late as it can, to serve the next ones too. */
static bool place_gaps(const struct edit_plan *plan, struct edit *edit,
                       const struct member_feud *feuds, size_t count, struct arena *arena)
{
    const struct type_layout *record = edit->type;
    size_t end = record->members.count;
    struct gap *gaps = edit->gaps.items = arena_array(arena, count, sizeof *gaps);
    for (const struct member_feud *feud = feuds; gaps && feud < feuds + count; feud++) {
        /* A whole line keeps all that follows as it lay on its lines; less must save enough. */
        bool is_slight = feud->shortfall <= plan->line_size / 2 &&
                         record->size <= (uint64_t)LINES_OF_SMALL_RECORD * plan->line_size;
        uint64_t bytes = is_slight ? feud->shortfall : plan->line_size;
        struct gap *last = edit->gaps.count ? &gaps[edit->gaps.count - 1] : NULL;
        size_t cut = feud->second == end ? end : last_cut(record, feud->first, feud->second);
        if (last && (last->before > feud->first || last->before == cut))
            last->bytes = max_u64(last->bytes, bytes);
        else
            gaps[edit->gaps.count++] =
                (struct gap){edit->obstacle ? feud->second : cut, feud->first, bytes};
    }
    enum language language = record->declared->language;
    edit->aligns = language == LANGUAGE_RUST ||
                   (language != LANGUAGE_GO && gaps && feuds->first != feuds->second &&
                    max_u64(record->alignable_to, record->alignment) >= plan->line_size &&
                    (edit->example->variable || record->alignment >= plan->line_size) &&
                    is_plain(record) && (gaps->before == end || was_all_seen(plan, edit)));
    edit->can_regroup = gaps && can_regroup(edit, feuds, count);
    return gaps;
}

static struct footprint measure(const struct edit_plan *plan, const struct type_layout *type,
                                const struct declaration *declared, unsigned depth,
                                unsigned *budget);

static struct footprint measure_record(const struct edit_plan *plan,
                                       const struct type_layout *record, const struct edit *edit,
                                       unsigned depth, unsigned *budget)
{
    bool aligns = edit && edit->aligns;
    bool is_rust = record->declared->language == LANGUAGE_RUST;
    /* Rust's own order leaves no holes; a gap between members brings the declared order. */
    bool is_dense = is_rust && !(edit && edit->gaps.items->before < record->members.count);
    struct footprint whole = {0, max_u64(record->alignment, aligns ? plan->line_size : 1)};
    const struct gap *gap = edit ? edit->gaps.items : NULL,
                     *gaps_end = edit ? gap + edit->gaps.count : NULL;
    uint64_t old_end = 0, growth = 0;
    for (size_t i = 0; i < record->members.count; i++) {
        const struct type_member *member = &record->members.items[i];
        struct footprint part = measure(plan, member->type, member->declared, depth + 1, budget);
        uint64_t alignment = member->bit_size ? 1 : max_u64(part.alignment, member->alignment);
        /* What DWARF does not explain, such as unnamed bit-fields, stays as it is. */
        uint64_t start = whole.size;
        if (!is_rust &&
            (member->bit_size || member->offset != align_up(old_end, member->alignment)))
            start += member->offset - old_end;
        if (gap != gaps_end && gap->before == i)
            start = aligns ? (gap++, align_up(start, plan->line_size)) : start + gap++->bytes;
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

/* As it is after the edits; `declared` is the variable or member that has the type. */
static struct footprint measure(const struct edit_plan *plan, const struct type_layout *type,
                                const struct declaration *declared, unsigned depth,
                                unsigned *budget)
{
    const struct edit *own = NULL;
    if (depth >= LIMIT_TYPE_DEPTH || !*budget)
        return (struct footprint){type->size, type->alignment};
    --*budget;
    VEC_EACH (edit, &plan->edits) {
        if (edit_is_ready(edit) && edit->array && edit->target == declared)
            return (struct footprint){edit->new_size,
                                      edit->aligns ? plan->line_size : type->alignment};
        if (edit_is_ready(edit) && edit->kind == EDIT_RECORD && is_same_type(edit->type, type))
            own = edit;
    }
    if (type->element && type->element->size) {
        struct footprint element = measure(plan, type->element, NULL, depth + 1, budget);
        return (struct footprint){type->size / type->element->size * element.size,
                                  element.alignment};
    }
    return type->members.count && !type->is_primitive
               ? measure_record(plan, type, own, depth, budget)
               : (struct footprint){type->size, type->alignment};
}

static void size_other(struct edit *edit)
{
    const struct type_layout *type = edit->type;
    uint64_t line = edit->line_size,
             size = type ? max_u64(type->size, 1) : edit->example->bounds.size;
    uint64_t padded = size;
    edit->aligns = edit->kind == EDIT_VARIABLE || edit->example->language == LANGUAGE_RUST;
    if (edit->kind == EDIT_BLOCKS) {
        padded = size + line;
    } else if (edit->kind == EDIT_ROWS && edit->example->language != LANGUAGE_RUST) {
        uint64_t step = max_u64(type->element->size, 1);
        edit->factor = (line + step - 1) / step;
        padded = size + edit->factor * step;
    } else if (edit->kind == EDIT_VALUES ||
               (edit->example->language == LANGUAGE_RUST && edit->kind != EDIT_RANGES)) {
        padded = align_up(size, line);
    } else if (edit->kind == EDIT_ELEMENTS) {
        edit->factor = 1 + (line - min_u64(type->alignment, line - 1) + size - 1) / size;
        padded = size * edit->factor;
    }
    uint64_t count = edit->array ? edit->array->size / size : 1;
    edit->old_size = count * size;
    edit->new_size = count * padded;
}

bool settle_edits(struct edit_plan *plan, struct arena *arena)
{
    VEC_SORT(&plan->feuds, order_feuds);
    for (size_t first = 0, next = 0; first < plan->feuds.count; first = next) {
        const struct member_feud *feuds = &plan->feuds.items[first];
        while (next < plan->feuds.count && plan->feuds.items[next].edit == feuds->edit)
            next++;
        if (!place_gaps(plan, &plan->edits.items[feuds->edit], feuds, next - first, arena))
            return false;
    }
    /* Padded elements part their rows too. */
    size_t kept = 0;
    VEC_EACH (edit, &plan->edits) {
        bool is_needless = false;
        VEC_EACH (other, &plan->edits)
            is_needless |= edit->kind == EDIT_ROWS && other->kind != EDIT_ROWS && edit->target &&
                           other->target == edit->target;
        if (edit->kind != EDIT_RECORD)
            size_other(edit);
        if (!is_needless)
            plan->edits.items[kept++] = *edit;
    }
    plan->edits.count = kept;
    VEC_EACH (edit, &plan->edits) {
        unsigned budget = MOST_TYPES_MEASURED;
        if (edit->kind != EDIT_RECORD)
            continue;
        edit->old_size = edit->type->size;
        edit->new_size = measure(plan, edit->type, NULL, 0, &budget).size;
    }
    return true;
}
