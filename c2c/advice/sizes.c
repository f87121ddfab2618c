/* Where the gaps go, and how large the compiler will then make things. */
#include "c2c/advice/steps.h"

enum {
    LINES_OF_SMALL_RECORD = 4,
};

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
                   (language_can_align(language) && gaps && feuds->first != feuds->second &&
                    max_u64(record->alignable_to, record->alignment) >= plan->line_size &&
                    (edit->example->variable || record->alignment >= plan->line_size) &&
                    is_plain_record(record) && (gaps->before == end || was_all_seen(plan, edit)));
    /* C++ has no place for the alignment of a union that has no name. */
    VEC_EACH (member, &record->members)
        edit->aligns &= member->name || language != LANGUAGE_CXX;
    edit->can_regroup = gaps && can_regroup(edit, feuds, count);
    return gaps;
}

static void size_other(struct edit *edit)
{
    const struct type_layout *type = edit->type;
    uint64_t line = edit->line_size,
             size = type ? max_u64(type->size, 1) : edit->example->bounds.size;
    uint64_t padded = size;
    edit->aligns = edit->kind == EDIT_VARIABLE || edit->example->language == LANGUAGE_RUST;
    edit->aligns &= language_can_align(edit->example->language);
    if (edit->kind == EDIT_BLOCKS) {
        padded = size + line;
    } else if (edit->kind == EDIT_VARIABLE && edit->example->language == LANGUAGE_GO) {
        padded = size + 2 * line;
    } else if (edit->kind == EDIT_VARIABLE && !edit->aligns) {
        /* In Fortran, only a scalar can be the middle of an array. */
        bool is_scalar = type && !type->element && (type->is_owned || !type->members.count);
        edit->factor = is_scalar ? (line + size - 1) / size : 0;
        padded = is_scalar ? size * (2 * edit->factor + 1) : size + 2 * line;
    } else if (edit->kind == EDIT_ROWS && edit->example->language != LANGUAGE_RUST) {
        uint64_t step = max_u64(type->element->size, 1);
        edit->factor = (line + step - 1) / step;
        padded = size + edit->factor * step;
    } else if (edit->kind == EDIT_VALUES ||
               (edit->example->language == LANGUAGE_RUST && edit_is_ready(edit))) {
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
    VEC(struct relayout) changes = {0};
    VEC_EACH (edit, &plan->edits)
        if (edit_is_ready(edit) && (edit->gaps.count || (edit->array && edit->target)))
            plan->failed |= !VEC_PUSH(&changes, edit_relayout(edit));
    VEC_EACH (edit, &plan->edits) {
        if (edit->kind == EDIT_RECORD) {
            edit->old_size = edit->type->size;
            edit->new_size = size_after(edit->type, changes.items, changes.count);
        }
    }
    VEC_FREE(&changes);
    return !plan->failed;
}
