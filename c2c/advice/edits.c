/* For each conflict that a layout can remove, the edit at the level where the owners change. */
#include "base/table.h"
#include "base/text.h"
#include "c2c/advice/steps.h"
#include "naming/go.h"

enum {
    /* Padding each element is for slots, one to a thread; a longer array holds the work itself. */
    MOST_SLOTS = 64,
    LEAST_BLOCK = 16, /* that an allocator hands out */
};

#define NOWHERE SIZE_MAX

/* One access of a conflict, with every byte that it touches. */
struct contender {
    const struct access *access;
    const struct data_name *data;
    const struct data_level *levels;
    size_t depth;
    uint64_t field, start, end;
};

struct chooser {
    struct edit_plan *plan;
    struct table runs; /* of struct array_run */
    bool is_between_objects;
};

/* The most elements of an array that one thread uses. */
struct array_run {
    const char *array;
    uint32_t most;
};

struct element_use {
    uint64_t tid, start; /* with a start of 0, the thread's count */
    uint32_t count;
};

static uint64_t start_of(const struct contender *side, size_t level)
{
    return side->field - side->levels[level].lead;
}

/* Through a reference, an element has no array; beside another of its size, it is of that one's. */
static struct contender contender_of(const struct line *line, uint32_t index)
{
    const struct access *access = &line->accesses.items[index];
    const struct data_name *data = access->data;
    uint64_t start = line->address + access->offset, size = data->field_extent.size;
    bool is_bare = data->levels.count == 1 && !data->is_indexed && !data->variable;
    VEC_EACH (other, &line->accesses) {
        uint64_t distance = data->field_extent.start - other->data->element.start;
        if (is_bare && other->data->is_indexed && other->data->element.size == size &&
            (!distance || distance == size || -distance == size)) {
            data = other->data;
            break;
        }
    }
    return (struct contender){access,
                              data,
                              data->levels.items,
                              data->levels.count,
                              access->data->field_extent.start,
                              start,
                              start + max_u64(access->size, 1)};
}

static enum obstacle obstacle_at(const struct contender *side)
{
    if (side->data->is_in_file || side->data->is_in_shared_memory)
        return side->data->is_in_file ? OBSTACLE_FILE : OBSTACLE_SHARED_MEMORY;
    for (size_t i = 0; i < side->depth; i++)
        if (side->levels[i].type->is_packed)
            return OBSTACLE_PACKED;
    return OBSTACLE_NONE;
}

static bool is_same_edit(const struct edit *a, const struct edit *b)
{
    if (a->kind != b->kind || a->kind == EDIT_RECORD)
        return a->kind == b->kind && is_same_type(a->type, b->type);
    if (!a->target || !b->target)
        return a->target == b->target && !text_compare(a->example->pattern, b->example->pattern);
    return !text_compare(a->target->name, b->target->name) &&
           !text_compare(a->target->path, b->target->path) && a->target->line == b->target->line;
}

/* Gives the edit's index, or NOWHERE without memory. */
static size_t add_edit(struct edit_plan *plan, const struct contender *side, struct edit edit)
{
    edit.example = side->data;
    edit.code = access_own_code(side->access);
    edit.line_size = plan->line_size;
    if (!edit.obstacle && edit.kind != EDIT_VARIABLE && edit.kind != EDIT_RANGES)
        edit.obstacle = obstacle_at(side);
    VEC_EACH (known, &plan->edits) {
        if (is_same_edit(known, &edit)) {
            known->obstacle = known->obstacle ? known->obstacle : edit.obstacle;
            return (size_t)(known - plan->edits.items);
        }
    }
    plan->failed |= !VEC_PUSH(&plan->edits, edit);
    return plan->failed ? NOWHERE : plan->edits.count - 1;
}

static bool add_feud(struct edit_plan *plan, const struct contender *side,
                     const struct type_layout *record, struct member_feud feud)
{
    struct edit edit = {.kind = EDIT_RECORD, .target = record->declared, .type = record};
    if (feud.second == record->members.count)
        edit.obstacle = record->ends_in_array ? OBSTACLE_TRAILING_ARRAY : OBSTACLE_NONE;
    else if (feud.first < feud.second && last_cut(record, feud.first, feud.second) == feud.first)
        edit.obstacle = OBSTACLE_BIT_FIELDS;
    feud.edit = add_edit(plan, side, edit);
    VEC_EACH (known, &plan->feuds) {
        if (known->edit == feud.edit && known->first == feud.first &&
            known->second == feud.second) {
            known->shortfall = max_u64(known->shortfall, feud.shortfall);
            return true;
        }
    }
    plan->failed |= feud.edit == NOWHERE || !VEC_PUSH(&plan->feuds, feud);
    return true;
}

/* Keeps whatever follows an object of the type off its lines. */
static bool end_record(struct edit_plan *plan, const struct contender *side, size_t level)
{
    const struct type_layout *record = side->levels[level].type;
    size_t count = record->members.count;
    return add_feud(
        plan, side, record,
        (struct member_feud){.first = count - 1, .second = count, .shortfall = plan->line_size});
}

/* Each side is given as its offsets into the record. */
static bool part_members(struct edit_plan *plan, const struct contender *side,
                         const struct type_layout *record, uint64_t low[2], uint64_t high[2])
{
    size_t low_first, low_last, high_first, high_last;
    members_at(record, low[0], low[1], &low_first, &low_last);
    members_at(record, high[0], high[1], &high_first, &high_last);
    if (low_first == NO_MEMBER || high_first == NO_MEMBER ||
        (low_last >= high_first && high_last >= low_first) ||
        record->members.items[high_first].is_base_class)
        return false;
    widen_to_field(record, low_first, &low[0], &low[1]);
    widen_to_field(record, high_first, &high[0], &high[1]);
    /* Far enough apart wherever the record's alignment lets it lie. */
    uint64_t step = min_u64(record->alignment & -record->alignment, plan->line_size);
    uint64_t reach = align_up(low[1], step) + plan->line_size - step, from = high[0] & ~(step - 1);
    bool is_in_order = low_last < high_first; /* Rust lays members out as it likes */
    return add_feud(plan, side, record,
                    (struct member_feud){
                        .first = is_in_order ? low_last : high_last,
                        .second = is_in_order ? high_first : low_first,
                        .shortfall = reach > from ? reach - from : plan->line_size,
                    });
}

static uint32_t longest_run(struct chooser *chooser, const char *array)
{
    bool added;
    struct array_run *run = table_insert(&chooser->runs, &array, &added);
    chooser->plan->failed |= !run;
    if (!run || !added)
        return run ? run->most : 0;
    struct table uses = TABLE_OF(struct element_use, uint64_t[2]);
    VEC_EACH (line, &chooser->plan->finding->lines) {
        VEC_EACH (access, &(*line)->accesses) {
            VEC_EACH (tid, &access->tids) {
                uint64_t key[2] = {*tid, access->data->element.start};
                if (text_compare(access->data->array, array) != 0 || !access->writes ||
                    !table_insert(&uses, key, &added) || !added)
                    continue;
                key[1] = 0;
                struct element_use *thread = table_insert(&uses, key, NULL);
                chooser->plan->failed |= !thread;
                run->most = (uint32_t)max_u64(run->most, thread ? ++thread->count : 0);
            }
        }
    }
    table_free(&uses);
    return run->most;
}

/* The nearest thing of the user's that is, or leads to, the array of a level's elements. */
static void find_array(const struct contender *side, size_t level, struct edit *edit)
{
    for (; level; level--) {
        const struct type_member *member = side->levels[level].member;
        if (member && side->levels[level - 1].type->is_owned) {
            const struct type_layout *record = side->levels[level - 1].type;
            edit->target = member->declared;
            if (record->ends_in_array &&
                member + 1 == record->members.items + record->members.count)
                edit->obstacle = OBSTACLE_TRAILING_ARRAY;
            break;
        }
        edit->subscripts += !member;
    }
    if (level || side->data->variable)
        edit->array = side->levels[level].type->size ? side->levels[level].type : NULL;
    if (!level) {
        /* What Go and Fortran refer to is a whole array, and no element of a further one. */
        bool is_whole = !language_can_align(side->data->language) && !side->data->is_indexed &&
                        edit->subscripts;
        edit->target = side->data->variable ? side->data->variable : side->data->holder;
        edit->subscripts += !side->data->variable && !is_whole;
        if (is_whole && side->levels->type->size)
            edit->array = side->levels->type;
    }
}

/* The characters of a std::string lie in it, and the user can move only the whole. */
static bool part_library_objects(struct edit_plan *plan, const struct contender *side)
{
    const struct declaration *holder = side->data->holder;
    VEC_EACH (line, &plan->finding->lines) {
        VEC_EACH (access, &(*line)->accesses) {
            const struct data_name *data = access->data;
            const struct type_layout *type = data->levels.count ? data->levels.items->type : NULL;
            if (holder && data->holder && !text_compare(data->holder->name, holder->name) &&
                !text_compare(data->holder->at, holder->at) && access->writes &&
                !data->is_indexed && type && type->members.count && !type->is_owned &&
                !type->is_primitive) {
                add_edit(plan, &(struct contender){.access = access, .data = data},
                         (struct edit){.kind = EDIT_VALUES, .type = type});
                return true;
            }
        }
    }
    return false;
}

static bool part_elements(struct chooser *chooser, const struct contender *side, size_t level)
{
    struct edit_plan *plan = chooser->plan;
    if (!level && part_library_objects(plan, side))
        return true;
    struct edit edit = {.kind = EDIT_ELEMENTS, .type = side->levels[level].type};
    find_array(side, level, &edit);
    uint64_t size = max_u64(edit.type->size, 1);
    enum language language = side->data->language;
    bool is_dealt_out = plan->finding->lines.count > 2 * (size_t)plan->finding->thread_count;
    /* Goroutines move, so a thread uses the elements of all that it has run. */
    bool has_runs = !edit.type->element && longest_run(chooser, side->data->array) > 1 &&
                    (language != LANGUAGE_GO || is_dealt_out);
    /* Where the index is not known, a run may well end with the row or record that holds it. */
    if (has_runs && level && !side->levels[level - 1].is_placed &&
        plan->finding->lines.count < plan->finding->thread_count) {
        if (!side->levels[level - 1].member && (level > 1 || side->data->holder))
            return part_elements(chooser, side, level - 1);
        if (level > 1 && can_take_gaps(side->levels[level - 2].type))
            return end_record(plan, side, level - 2);
    }
    bool is_short = edit.array && edit.array->size / size <= MOST_SLOTS &&
                    (edit.subscripts == 1 || language == LANGUAGE_FORTRAN);
    if (can_take_gaps(edit.type) && !(has_runs && is_dealt_out && size < plan->line_size))
        return end_record(plan, side, level);
    if (edit.target && edit.target->is_library)
        return false;
    if (edit.type->element && language != LANGUAGE_GO)
        edit.kind = EDIT_ROWS;
    else if (has_runs && (!is_short || is_dealt_out))
        edit.kind = EDIT_RANGES;
    if (edit.kind == EDIT_RANGES && remains_shared(plan->finding, side->data))
        return false;
    edit.obstacle = edit.kind == EDIT_RANGES ? OBSTACLE_NONE : edit.obstacle;
    add_edit(plan, side, edit);
    return true;
}

/* The outermost record of the user's from a level inwards that surely starts where it seems to. */
static size_t own_record(const struct contender *side, size_t from)
{
    size_t unplaced = NOWHERE;
    for (size_t i = from; i < side->depth; i++) {
        if (can_take_gaps(side->levels[i].type) && side->levels[i].is_placed)
            return i;
        unplaced = can_take_gaps(side->levels[i].type) ? i : unplaced;
    }
    return unplaced;
}

/* C programs cast a struct to its first member, so only the other languages get a gap before it. */
static bool start_record(struct edit_plan *plan, const struct contender *side, size_t level)
{
    const struct type_layout *record = side->levels[level].type;
    const struct type_member *member =
        level + 1 < side->depth ? side->levels[level + 1].member : NULL;
    if (record->declared->language == LANGUAGE_RUST)
        return end_record(plan, side, level);
    size_t index = 0;
    while (member && index + 1 < record->members.count &&
           record->members.items[index].offset < member->offset)
        index++;
    if (!member || member->is_base_class || member->bit_size ||
        (!index && record->declared->language == LANGUAGE_C))
        return false;
    return add_feud(plan, side, record, (struct member_feud){0, index, index, plan->line_size});
}

static bool align_variable(struct edit_plan *plan, const struct contender *side)
{
    const struct data_name *data = side->data;
    const struct type_layout *type = side->depth ? side->levels[0].type : NULL;
    bool is_captured = data->kind == OBJECT_STACK && data->holder && data->holder->is_captured &&
                       !text_compare(data->field, data->holder->name);
    const struct declaration *variable = is_captured ? data->holder : data->variable;
    if (variable ? variable->is_library
                 : data->kind != OBJECT_GLOBAL || side->access->code->is_library)
        return false;
    if (type && can_take_gaps(type) && data->language == LANGUAGE_RUST)
        return end_record(plan, side, 0);
    add_edit(plan, side, (struct edit){.kind = EDIT_VARIABLE, .target = variable, .type = type});
    return true;
}

/* Whether an edit already keeps what follows its object away. */
static bool is_ended(const struct edit_plan *plan, const struct contender *side)
{
    VEC_EACH (edit, &plan->edits)
        if (edit->kind == EDIT_ELEMENTS && side->data->array &&
            text_compare(edit->example->array, side->data->array) == 0)
            return true;
    return false;
}

static bool part_objects(struct edit_plan *plan, const struct contender *low,
                         const struct contender *high)
{
    const struct data_name *data = low->data;
    if (is_ended(plan, low))
        return true;
    if (data->kind == OBJECT_GLOBAL && high->start - data->bounds.start < data->bounds.size)
        return false;
    /* Which variable comes first is the linker's choice, so both start a line. */
    if (align_variable(plan, high)) {
        align_variable(plan, low);
        return true;
    }
    size_t record = own_record(low, 0), other = own_record(high, 0);
    /* A type is not made larger everywhere because one temporary of it lies beside a local. */
    const struct contender *plain = record == NOWHERE ? low : high;
    if (data->kind == OBJECT_STACK && (record == NOWHERE) != (other == NOWHERE) &&
        plain->data->field && !plain->access->writes) {
        add_edit(plan, plain, (struct edit){.kind = EDIT_LOCAL});
        return true;
    }
    bool is_block = data->allocation && high->start - data->bounds.start >= data->bounds.size;
    bool is_c = data->language != LANGUAGE_CXX && data->language != LANGUAGE_RUST;
    if (record != NOWHERE && !(is_block && (is_c || low->levels[record].type->ends_in_array)))
        return end_record(plan, low, record);
    bool is_value = low->depth && data->holder && !data->holder->is_library && record == NOWHERE &&
                    !remains_shared(plan->finding, data);
    if (is_value && part_library_objects(plan, low))
        return true;
    bool may_be_block = data->kind == OBJECT_HEAP && !data->allocated_at &&
                        high->start - low->start >= (data->is_indexed ? 1 : LEAST_BLOCK);
    if (is_block || (is_value && may_be_block)) {
        add_edit(plan, low,
                 (struct edit){.kind = EDIT_BLOCKS,
                               .target = is_block ? data->allocation : data->holder});
        return true;
    }
    if (other != NOWHERE && start_record(plan, high, other))
        return true;
    if (is_value)
        add_edit(plan, low, (struct edit){.kind = EDIT_VALUES, .type = low->levels[0].type});
    return is_value;
}

/* Both lie in a level of `side`, and in different parts of it. */
static bool part_within(struct chooser *chooser, const struct contender *side, size_t level,
                        const struct contender *low, const struct contender *high)
{
    const struct type_layout *type = side->levels[level].type;
    uint64_t start = start_of(side, level);
    if (type->element && level + 1 < side->depth)
        return part_elements(chooser, side, level + 1);
    if (can_take_gaps(type) && !type->is_union &&
        part_members(chooser->plan, side, type, (uint64_t[]){low->start - start, low->end - start},
                     (uint64_t[]){high->start - start, high->end - start}))
        return true;
    /* A library's type, a union or two base classes: what the user has put in there must do. */
    for (int turn = 0; turn < 2; turn++) {
        const struct contender *inner = turn ? high : low, *other = turn ? low : high;
        size_t record = own_record(inner, 0);
        while (record != NOWHERE &&
               other->start - start_of(inner, record) < inner->levels[record].type->size)
            record = own_record(inner, record + 1);
        if (record != NOWHERE && (turn ? start_record : end_record)(chooser->plan, inner, record))
            return true;
    }
    return false;
}

/* The innermost level of one side that is known to hold the other; or NOWHERE. */
static size_t common_level(const struct contender *side, const struct contender *other)
{
    for (size_t i = side->depth; i-- > 0 && side->levels[i].is_placed;) {
        const struct type_layout *type = side->levels[i].type;
        bool is_tail = type->ends_in_array && other->start > side->start && other->data->array &&
                       i < other->depth && is_same_type(type, other->levels[i].type) &&
                       (!other->levels[i].is_placed || start_of(other, i) == start_of(side, i));
        is_tail |= type->element && !type->size && other->data->array == side->data->array &&
                   i < other->depth && other->levels[i].is_placed &&
                   start_of(other, i) == start_of(side, i);
        if (is_tail || other->start - start_of(side, i) < type->size)
            return i;
    }
    return NOWHERE;
}

/* With unknown indexes, two arrays are of one record if the record has them that near. */
static bool part_unplaced(struct chooser *chooser, const struct contender *low,
                          const struct contender *high, bool *is_parted)
{
    for (size_t i = 0; i + 1 < min_u64(low->depth, high->depth); i++) {
        const struct type_layout *type = low->levels[i].type;
        const struct type_member *a = low->levels[i + 1].member, *b = high->levels[i + 1].member;
        if (low->levels[i].is_placed || high->levels[i].is_placed ||
            !is_same_type(type, high->levels[i].type))
            break;
        if (!a || !b || a->offset == b->offset)
            continue;
        if (!can_take_gaps(type) || b->offset - (a->offset + a->size) > high->start - low->start)
            return false;
        *is_parted =
            part_members(chooser->plan, low, type, (uint64_t[]){a->offset, a->offset + a->size},
                         (uint64_t[]){b->offset, b->offset + 1});
        return true;
    }
    const struct data_name *data = low->data;
    size_t level = 0;
    while (level < low->depth && !low->levels[level].is_placed)
        level++;
    /* What an array of pointers leads to are blocks, one for each. */
    bool is_element =
        level || (data->is_indexed && !text_ends_with(data->array ? data->array : "", "[]"));
    if (!is_element || level == low->depth || !data->array ||
        text_compare(data->array, high->data->array) != 0 ||
        data->bounds.start != high->data->bounds.start)
        return false;
    *is_parted = part_elements(chooser, low, level);
    return true;
}

/* What Go's runtime keeps for itself. It also copies and locks the user's data, which has an owner.
 */
static bool is_runtimes_own(const struct contender *side)
{
    return is_go_runtime(side->access->code->symbol) && own_record(side, 0) == NOWHERE &&
           (!side->data->variable || side->data->variable->is_library);
}

/* Whether this round removes the conflict. Edits within objects come first: they may do for both.
 */
static bool part(struct chooser *chooser, const struct contender *low, const struct contender *high)
{
    if (is_runtimes_own(low) && is_runtimes_own(high))
        return false;
    size_t in_low = common_level(low, high), in_high = common_level(high, low);
    bool is_parted = false;
    if (in_low == NOWHERE && in_high == NOWHERE)
        return part_unplaced(chooser, low, high, &is_parted)
                   ? is_parted
                   : chooser->is_between_objects && part_objects(chooser->plan, low, high);
    bool by_low = in_high == NOWHERE || (in_low != NOWHERE && low->levels[in_low].type->size <=
                                                                  high->levels[in_high].type->size);
    return part_within(chooser, by_low ? low : high, by_low ? in_low : in_high, low, high);
}

/* The second round is also the replay: it meets every conflict with all the edits at hand. */
static void part_all(struct chooser *chooser)
{
    struct edit_plan *plan = chooser->plan;
    double most = plan->all = plan->removed = 0;
    plan->worst[0] = plan->worst[1] = NULL;
    VEC_EACH (item, &plan->finding->lines) {
        const struct line *line = *item;
        /* Busy lines were thinned, so a conflict stands for its part of the line's cost. */
        uint64_t conflicts = line->conflicts_on_same_bytes + line->conflicts_on_other_bytes;
        double each = conflicts ? ((double)line->cost + 1) / (double)conflicts : 0;
        VEC_EACH (rivalry, &line->access_rivals) {
            double weight = each * (double)rivalry->on_other_bytes;
            plan->all += weight + each * (double)rivalry->on_same_bytes;
            if (!rivalry->on_other_bytes)
                continue;
            struct contender a = contender_of(line, rivalry->first),
                             b = contender_of(line, rivalry->second);
            const struct contender *low = a.start <= b.start ? &a : &b, *high = low == &a ? &b : &a;
            if (low->end <= high->start && part(chooser, low, high)) {
                plan->removed += weight;
            } else if (weight > most) {
                most = weight;
                plan->worst[0] = low->access;
                plan->worst[1] = high->access;
            }
        }
    }
}

bool choose_edits(struct edit_plan *plan)
{
    struct chooser chooser = {plan, TABLE_OF(struct array_run, const char *), false};
    part_all(&chooser);
    chooser.is_between_objects = true;
    part_all(&chooser);
    table_free(&chooser.runs);
    return !plan->failed;
}
