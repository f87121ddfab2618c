#include "c2c/advice/remedy.h"

#include "base/text.h"

/* An access with its address. */
struct side {
    const struct access *access;
    const struct data_name *data;
    uint64_t address;
};

static struct side side_of(const struct line *line, uint32_t index)
{
    const struct access *access = &line->accesses.items[index];
    return (struct side){access, access->data, line->address + access->offset};
}

/* Each compilation unit has its own copy of a type. */
static bool is_same_type(const struct type_layout *a, const struct type_layout *b)
{
    return a == b || (a && b && a->size == b->size && a->members.count == b->members.count &&
                      text_compare(a->name, b->name) == 0 &&
                      text_compare(a->declared_at, b->declared_at) == 0);
}

static bool is_scalar_element(const struct data_name *data)
{
    return data->element.size && (!data->owner || data->owner_start < data->element.start ||
                                  data->owner->size > data->element.size);
}

static bool is_bare_value(const struct data_name *data)
{
    return data->field_type && !data->owner && !data->element.size && data->kind != OBJECT_GLOBAL &&
           !data->is_reference_count;
}

static bool isolation_covers(const struct isolation *isolation, const struct data_name *data)
{
    const struct data_name *example = isolation->example;
    switch (isolation->kind) {
    case ISOLATE_ELEMENTS:
        return is_scalar_element(data) && text_compare(data->array, example->array) == 0;
    case ISOLATE_ROWS:
        return data->row.size && text_compare(data->array, example->array) == 0;
    case ISOLATE_VARIABLE:
        return data->kind == OBJECT_GLOBAL && text_compare(data->object, example->object) == 0 &&
               text_compare(data->declared_at, example->declared_at) == 0;
    case ISOLATE_LOCAL:
    case ISOLATE_VALUES:
        return is_bare_value(data) && text_compare(data->pattern, example->pattern) == 0;
    default:
        return data->allocated_at && text_compare(data->allocated_at, example->allocated_at) == 0;
    }
}

static bool has_isolation(const struct remedy *remedy, enum isolation_kind kind,
                          const struct data_name *data)
{
    for (size_t i = 0; i < remedy->isolation_count; i++)
        if (remedy->isolations[i].kind == kind && isolation_covers(&remedy->isolations[i], data))
            return true;
    return false;
}

static void isolate(struct remedy *remedy, enum isolation_kind kind, const struct data_name *data)
{
    if (!has_isolation(remedy, kind, data) && remedy->isolation_count < MOST_EDITS)
        remedy->isolations[remedy->isolation_count++] = (struct isolation){kind, data};
}

static size_t relayout_index(const struct remedy *remedy, const struct type_layout *type)
{
    size_t index = 0;
    while (index < remedy->relayout_count && !is_same_type(remedy->relayouts[index].type, type))
        index++;
    return index;
}

/* Leaves `*relayout` NULL when the remedy is full. */
static bool edit_type(struct remedy *remedy, const struct data_name *data,
                      struct relayout **relayout)
{
    size_t index = relayout_index(remedy, data->owner);
    *relayout = index < MOST_EDITS ? &remedy->relayouts[index] : NULL;
    if (!*relayout || index < remedy->relayout_count)
        return true;
    remedy->relayout_count++;
    return relayout_init(*relayout, data);
}

static bool holds(const struct data_name *outer, uint64_t address)
{
    return outer->owner && address - outer->owner_start < outer->owner->size;
}

static bool part_members(struct remedy *remedy, const struct side *a, const struct side *b)
{
    struct relayout *relayout;
    if (!edit_type(remedy, a->data, &relayout))
        return false;
    if (!relayout)
        return true;
    size_t first = relayout_member_at(relayout, a->address - a->data->owner_start);
    size_t second = relayout_member_at(relayout, b->address - a->data->owner_start);
    if (first == NO_MEMBER || second == NO_MEMBER || first == second)
        return true;
    relayout->members.items[first].is_written |= a->access->writes;
    relayout->members.items[second].is_written |= b->access->writes;
    return relayout_separate(relayout, first, second);
}

static bool is_in_other_object(const struct side *side, const struct side *other)
{
    return other->address - side->data->bounds.start >= side->data->bounds.size;
}

/* Whether a change already gives it whole lines, so that nothing else can lie beside it. */
static bool is_padded(const struct remedy *remedy, const struct data_name *data)
{
    for (size_t i = 0; i < remedy->isolation_count; i++)
        if (remedy->isolations[i].kind != ISOLATE_VARIABLE &&
            remedy->isolations[i].kind != ISOLATE_LOCAL &&
            isolation_covers(&remedy->isolations[i], data))
            return true;
    return data->owner && relayout_index(remedy, data->owner) < remedy->relayout_count;
}

/* A variable of its own, unlike what one pointer leads to in several threads. */
static bool is_local_variable(const struct data_name *data, const struct data_name *other)
{
    return is_bare_value(data) && data->kind != OBJECT_HEAP && !strpbrk(data->pattern, " .[") &&
           other->pattern && strcmp(data->pattern, other->pattern) != 0;
}

/* Puts the object that holds one side on lines of its own. */
static bool part_object(struct remedy *remedy, const struct side *side, const struct side *other)
{
    const struct data_name *data = side->data;
    struct relayout *relayout;
    if (data->kind == OBJECT_GLOBAL && data->object && is_in_other_object(side, other)) {
        isolate(remedy, ISOLATE_VARIABLE, data);
    } else if (data->owner) {
        if (!edit_type(remedy, data, &relayout))
            return false;
        if (relayout)
            relayout->has_rival_instances |= is_same_type(data->owner, other->data->owner);
    } else if (!is_padded(remedy, data)) {
        /* C aligns an allocation; the other languages align the type that is allocated. */
        bool has_block = data->allocated_at && is_in_other_object(side, other);
        bool has_type = is_bare_value(data) || is_scalar_element(data);
        if (has_block && (data->language == LANGUAGE_C || !has_type))
            isolate(remedy, ISOLATE_BLOCKS, data);
        else if (is_local_variable(data, other->data))
            isolate(remedy, ISOLATE_LOCAL, data);
        else if (has_type && side->access->writes)
            isolate(remedy, is_bare_value(data) ? ISOLATE_VALUES : ISOLATE_ELEMENTS, data);
    }
    return true;
}

static bool part_objects(struct remedy *remedy, const struct side *a, const struct side *b)
{
    if (!a->access->writes && b->access->writes)
        return part_objects(remedy, b, a);
    if (!part_object(remedy, a, b))
        return false;
    return (!b->access->writes && is_padded(remedy, a->data)) || part_object(remedy, b, a);
}

static bool are_neighbouring_elements(const struct data_name *a, const struct data_name *b)
{
    bool same_array = a->bounds.start == b->bounds.start && text_compare(a->array, b->array) == 0;
    return is_scalar_element(a) && is_scalar_element(b) && same_array &&
           a->element.start != b->element.start && a->owner_start == b->owner_start;
}

/* Conflicts within an object come first, as their cure often keeps the neighbours away too. */
enum pass {
    PASS_WITHIN_OBJECTS,
    PASS_BETWEEN_OBJECTS,
};

static bool part(struct remedy *remedy, enum pass pass, const struct side *a, const struct side *b)
{
    bool are_elements = are_neighbouring_elements(a->data, b->data);
    bool a_holds_b = holds(a->data, b->address), b_holds_a = holds(b->data, a->address);
    if (!are_elements && !a_holds_b && !b_holds_a)
        return pass != PASS_BETWEEN_OBJECTS || part_objects(remedy, a, b);
    if (pass != PASS_WITHIN_OBJECTS)
        return true;
    if (are_elements) {
        bool in_two_rows =
            a->data->row.size && b->data->row.size && a->data->row.start != b->data->row.start;
        isolate(remedy, in_two_rows ? ISOLATE_ROWS : ISOLATE_ELEMENTS, a->data);
        return true;
    }
    if (a_holds_b && (!b_holds_a || a->data->owner->size <= b->data->owner->size))
        return part_members(remedy, a, b);
    return part_members(remedy, b, a);
}

static bool part_all(struct remedy *remedy, enum pass pass, const struct finding *finding)
{
    uint64_t most = 0;
    VEC_EACH (item, &finding->lines) {
        const struct line *line = *item;
        VEC_EACH (rivalry, &line->access_rivals) {
            /* A rare conflict does not deserve a line. */
            if (!rivalry->on_other_bytes ||
                rivalry->on_other_bytes * 200 * line->access_rivals.count <
                    line->conflicts_on_other_bytes)
                continue;
            struct side a = side_of(line, rivalry->first), b = side_of(line, rivalry->second);
            if (!part(remedy, pass, &a, &b))
                return false;
            if (rivalry->on_other_bytes > most) {
                most = rivalry->on_other_bytes;
                remedy->worst[0] = a.access;
                remedy->worst[1] = b.access;
            }
        }
    }
    return true;
}

/* Padded elements part the rows too. */
static void drop_needless_rows(struct remedy *remedy)
{
    for (size_t i = remedy->isolation_count; i-- > 0;) {
        struct isolation *rows = &remedy->isolations[i];
        if (rows->kind == ISOLATE_ROWS && has_isolation(remedy, ISOLATE_ELEMENTS, rows->example))
            *rows = remedy->isolations[--remedy->isolation_count];
    }
}

static void watch_lines(struct remedy *remedy, const struct finding *finding)
{
    VEC_EACH (line, &finding->lines) {
        VEC_EACH (access, &(*line)->accesses) {
            const struct data_name *data = access->data;
            size_t index = relayout_index(remedy, data->owner);
            if (index == remedy->relayout_count)
                continue;
            struct relayout *relayout = &remedy->relayouts[index];
            uint64_t start = (*line)->address - data->owner_start;
            relayout_watch(relayout, (int64_t)start, remedy->line_size);
            /* Each of many objects is one thread's; a single one may hold a second fight. */
            size_t member = relayout_member_at(relayout, start + access->offset);
            if (member != NO_MEMBER && !relayout->has_rival_instances &&
                data->language != LANGUAGE_RUST)
                relayout->members.items[member].is_written |= access->writes;
        }
    }
}

bool remedy_make(struct remedy *remedy, const struct finding *finding, uint32_t line_size)
{
    *remedy = (struct remedy){.line_size = line_size};
    if (!part_all(remedy, PASS_WITHIN_OBJECTS, finding) ||
        !part_all(remedy, PASS_BETWEEN_OBJECTS, finding))
        return false;
    drop_needless_rows(remedy);
    watch_lines(remedy, finding);
    for (size_t i = 0; i < remedy->relayout_count; i++)
        if (!relayout_arrange(&remedy->relayouts[i], line_size))
            return false;
    return true;
}

void remedy_free(struct remedy *remedy)
{
    for (size_t i = 0; i < remedy->relayout_count; i++)
        relayout_free(&remedy->relayouts[i]);
}

/* A line of the new layout: the old address of what was moved, and which of its lines. */
struct new_place {
    uint64_t object, line;
};

/* A changed type may hold the access without being its innermost owner; `other` then shows it. */
static bool place_in_type(const struct remedy *remedy, const struct side *side,
                          const struct data_name *holder, struct new_place *place)
{
    size_t index =
        holds(holder, side->address) ? relayout_index(remedy, holder->owner) : MOST_EDITS;
    if (index >= remedy->relayout_count)
        return false;
    uint64_t offset =
        relayout_new_offset(&remedy->relayouts[index], side->address - holder->owner_start);
    *place = (struct new_place){holder->owner_start, offset / remedy->line_size};
    return true;
}

static struct new_place place_of(const struct remedy *remedy, const struct side *side,
                                 const struct side *other)
{
    const struct data_name *data = side->data;
    const struct isolation *isolations = remedy->isolations,
                           *end = isolations + remedy->isolation_count;
    struct new_place place = {0};
    for (const struct isolation *isolation = isolations; isolation < end; isolation++) {
        if (isolation->kind == ISOLATE_ELEMENTS && isolation_covers(isolation, data))
            return (struct new_place){data->element.start, UINT64_MAX};
        if (isolation->kind == ISOLATE_ROWS && isolation_covers(isolation, data))
            return (struct new_place){data->row.start,
                                      (side->address - data->row.start) / remedy->line_size};
        if ((isolation->kind == ISOLATE_VALUES || isolation->kind == ISOLATE_LOCAL) &&
            isolation_covers(isolation, data))
            return (struct new_place){data->field_extent.start, UINT64_MAX};
    }
    if (place_in_type(remedy, side, data, &place) ||
        place_in_type(remedy, side, other->data, &place))
        return place;
    for (const struct isolation *isolation = isolations; isolation < end; isolation++)
        if (isolation->kind != ISOLATE_ELEMENTS && isolation_covers(isolation, data))
            return (struct new_place){data->bounds.start,
                                      (side->address - data->bounds.start) / remedy->line_size};
    return place;
}

/* Bytes that several threads write go on bouncing wherever they are put. */
static bool bounces_anyway(const struct access *access)
{
    return access->is_shared && access->writes && access->tids.count > 1;
}

/* So do the elements of an array that one thread writes for another to read. */
static bool are_passed_on(const struct finding *finding, const struct side *a, const struct side *b)
{
    if (a->access->writes == b->access->writes || !are_neighbouring_elements(a->data, b->data))
        return false;
    VEC_EACH (field, &finding->fields)
        if (text_compare(field->name, a->data->pattern) == 0)
            return field->is_shared && field->writers == 1;
    return false;
}

double remedy_replay(const struct remedy *remedy, const struct finding *finding)
{
    double all = 0, removed = 0;
    VEC_EACH (item, &finding->lines) {
        const struct line *line = *item;
        /* Busy lines were thinned, so a conflict stands for its part of the line's cost. */
        uint64_t conflicts = line->conflicts_on_same_bytes + line->conflicts_on_other_bytes;
        double each = conflicts ? ((double)line->cost + 1) / (double)conflicts : 0;
        VEC_EACH (rivalry, &line->access_rivals) {
            struct side a = side_of(line, rivalry->first), b = side_of(line, rivalry->second);
            struct new_place first = place_of(remedy, &a, &b), second = place_of(remedy, &b, &a);
            all += each * (double)(rivalry->on_same_bytes + rivalry->on_other_bytes);
            bool is_futile = finding->verdict == VERDICT_MIXED &&
                             ((bounces_anyway(a.access) && bounces_anyway(b.access)) ||
                              are_passed_on(finding, &a, &b));
            if (!is_futile && (first.object != second.object || first.line != second.line))
                removed += each * (double)rivalry->on_other_bytes;
        }
    }
    return all > 0 ? removed / all : 0;
}
