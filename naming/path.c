#include "naming/path.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/search.h"
#include "base/text.h"
#include "naming/vocabulary.h"

enum {
    MAX_STEPS_TRIED = 4096, /* nested unions multiply the ways down */
    MAX_BIT_FIELDS_NAMED = 4,
};

static const struct path_step *last_step(const struct path *path)
{
    return &path->steps[path->count - 1];
}

bool is_open_ended(const struct type *type)
{
    for (unsigned depth = 0; depth < LIMIT_TYPE_DEPTH && type->has_arrays; depth++) {
        type = type->core;
        if (type->kind == TYPE_ARRAY || !type->members.count)
            return type->kind == TYPE_ARRAY && !type->count;
        type = type->members.items[type->members.count - 1].type;
    }
    return false;
}

static bool covers(const struct type *record, const struct member *member, uint64_t offset)
{
    bool is_last = member == &record->members.items[record->members.count - 1];
    return offset >= member->offset &&
           (offset - member->offset < member->size || (is_last && is_open_ended(member->type)));
}

static size_t members_starting_by(const struct type *record, uint64_t offset)
{
    size_t low = 0;
    SEARCH_PAST(low, record->members.count, record->members.items[low].offset <= offset);
    return low;
}

/* How well the end of the path suits the access; more is better. */
static int fitness(const struct path *path)
{
    const struct path_step *leaf = last_step(path);
    if (path->in_padding)
        return 0;
    bool is_buffer = !leaf->member && leaf->size == 1;
    if (leaf->start != path->offset)
        return 2;
    if (path->size == leaf->size)
        return is_buffer ? 4 : 5;
    return is_buffer ? 1 : 3;
}

static void descend(struct path *path, unsigned *budget);

static void enter_member(struct path *path, size_t depth, const struct member *member,
                         unsigned *budget)
{
    path->steps[depth] = (struct path_step){
        .type = member->type,
        .member = member,
        .start = path->steps[depth - 1].start + member->offset,
        .size = member->size,
    };
    path->count = depth + 1;
    path->in_padding = false;
    descend(path, budget);
}

static void enter_best_member(struct path *path, const struct type *record, uint64_t offset,
                              unsigned *budget)
{
    size_t depth = path->count;
    const struct member *best = NULL;
    int best_fitness = -1;
    bool was_ambiguous = path->is_ambiguous, is_tied = false;
    size_t earlier_union = path->union_step;
    VEC_EACH (member, &record->members) {
        if (!covers(record, member, offset))
            continue;
        enter_member(path, depth, member, budget);
        int score = fitness(path);
        /* A Rust enum's tag may lie in a value that its data never takes. */
        if (!member->name && !member->is_base_class && record->language == LANGUAGE_RUST)
            score--;
        is_tied = score == best_fitness || (is_tied && score < best_fitness);
        if (score > best_fitness) {
            best = member;
            best_fitness = score;
        }
    }
    path->count = depth;
    path->is_ambiguous = was_ambiguous || is_tied;
    path->union_step = was_ambiguous ? earlier_union : depth - 1;
    path->in_padding = !best;
    if (best)
        enter_member(path, depth, best, budget);
}

static void enter_record(struct path *path, const struct type *record, uint64_t offset,
                         unsigned *budget)
{
    if (record->members_overlap) {
        enter_best_member(path, record, offset, budget);
        return;
    }
    /* The latest to start, as a member may lie in the tail padding of a base class. */
    size_t at = members_starting_by(record, offset);
    const struct member *members = record->members.items;
    while (at && !members[at - 1].size && !covers(record, &members[at - 1], offset))
        at--;
    while (at > 1 && members[at - 2].bit_size && covers(record, &members[at - 2], offset))
        at--;
    if (at && covers(record, &members[at - 1], offset))
        enter_member(path, path->count, &members[at - 1], budget);
    else
        path->in_padding = record->members.count > 0;
}

static void descend(struct path *path, unsigned *budget)
{
    const struct path_step *step = last_step(path);
    const struct type *type = step->type->core;
    uint64_t offset = path->offset - step->start;
    if (path->count == LIMIT_TYPE_DEPTH || !*budget)
        return;
    --*budget;
    if (type->kind == TYPE_RECORD) {
        enter_record(path, type, offset, budget);
    } else if (type->kind == TYPE_ARRAY && type->target->size) {
        uint64_t stride = type->target->size, index = offset / stride;
        path->steps[path->count++] = (struct path_step){
            .type = type->target,
            .start = step->start + index * stride,
            .size = stride,
            .index = index,
        };
        descend(path, budget);
    }
}

bool path_find(struct type *type, uint64_t offset, uint64_t size, struct path *path)
{
    type = type_complete(type);
    if (offset >= type->size && !is_open_ended(type))
        return false;
    path->steps[0] = (struct path_step){.type = type, .size = type->size};
    path->count = 1;
    path->offset = offset;
    path->size = size;
    path->in_padding = path->is_ambiguous = false;
    path->unknown_until = path->union_step = 0;
    unsigned budget = MAX_STEPS_TRIED;
    descend(path, &budget);
    return true;
}

bool path_fits(const struct path *path)
{
    const struct path_step *leaf = last_step(path), *named = &path->steps[path_last_named(path)];
    uint64_t end = path->offset + path->size;
    if (named != leaf && end <= named->start + named->size)
        return true;
    if (path->in_padding || (leaf->type->core->kind == TYPE_POINTER && path->size < leaf->size))
        return false;
    if (end <= leaf->start + leaf->size || (leaf->member && leaf->member->bit_size))
        return true;
    /* Compilers merge accesses to neighbours, but a buffer of bytes may hold anything. */
    if (leaf->start != path->offset || (!leaf->member && leaf->size == 1))
        return false;
    return end <= path->steps[0].size || (!leaf->member && path->size >= 16);
}

bool path_is_user_record(const struct path_step *step)
{
    const struct type *core = step->type->core;
    return core->kind == TYPE_RECORD && !core->is_library && !core->is_closure &&
           !step->type->is_primitive;
}

static bool is_named(const struct path *path, size_t at)
{
    const struct member *member = path->steps[at].member;
    const struct type *parent = path->steps[at - 1].type->core;
    /* A library's bytes are the storage of something else. */
    if (!member)
        return path->steps[at].size > 1 || at < 2 || !path->steps[at - 2].type->core->is_library ||
               strstr(path->steps[at - 2].type->core->name, "array<");
    if (!member->name || member->is_base_class)
        return false;
    return !parent->is_library || text_starts_with(parent->name, "std::pair<") ||
           is_concurrent_container(parent->name);
}

size_t path_last_named(const struct path *path)
{
    size_t last = 0;
    for (size_t at = 1; at < path->count && !path->steps[at - 1].type->is_primitive; at++) {
        if (is_named(path, at))
            last = at;
        /* Rather the union than a member that may be the wrong one. */
        if (path->is_ambiguous && at == path->union_step && last == at &&
            !path->steps[at].type->core->is_library)
            break;
    }
    return last;
}

/* Compilers mark the members that stand for captured variables and for a tuple's fields. */
static const char *as_written(const struct type *record, const char *name)
{
    if (record->is_closure && text_starts_with(name, "_ref__"))
        return name + strlen("_ref__");
    if (text_starts_with(name, "__") &&
        (record->is_closure || (record->language == LANGUAGE_RUST && isdigit((uint8_t)name[2]))))
        return name + 2;
    return name;
}

/* An instruction cannot tell apart the bit-fields in the bytes that it touches. */
static void append_other_bit_fields(const struct path *path, size_t at, struct buffer *out)
{
    const struct path_step *parent = &path->steps[at - 1];
    const struct type *record = parent->type->core;
    const struct member *member = path->steps[at].member;
    const struct member *end = record->members.items + record->members.count;
    uint64_t limit = path->offset - parent->start + max_u64(path->size, 1);
    for (unsigned named = 1; ++member < end && member->bit_size && member->offset < limit;
         named++) {
        if (named == MAX_BIT_FIELDS_NAMED) {
            buffer_puts(out, "/...");
            break;
        }
        if (member->name)
            buffer_printf(out, "/%s", member->name);
    }
}

const char *name_last_subscripts(const char *name)
{
    const char *last = NULL;
    for (const char *at = name; *at; at++)
        if (text_starts_with(at, "(:") ||
            (text_starts_with(at, "[]") && !(at - name >= 2 && text_starts_with(at - 2, "[]"))))
            last = at;
    return last;
}

bool name_is_of_any_element(const char *name)
{
    return text_ends_with(name, "[]") || text_ends_with(name, ":)");
}

void path_append_any_element(enum language language, const struct type *holder, struct buffer *out)
{
    if (language != LANGUAGE_FORTRAN) {
        buffer_puts(out, "[]");
        return;
    }
    buffer_puts(out, "(:");
    for (unsigned i = 1; holder && i < holder->rank; i++)
        buffer_puts(out, ",:");
    buffer_puts(out, ")");
}

/* Fortran writes all of an array's subscripts at once, the innermost first. */
static void append_subscripts(const struct path *path, size_t innermost, bool with_indexes,
                              struct buffer *out)
{
    const struct type *array = path->steps[innermost - 1].type->core;
    if (!array->count) {
        path_append_any_element(LANGUAGE_FORTRAN, array, out);
        return;
    }
    /* An unknown index may step through any dimension. */
    with_indexes &= innermost - min_u64(innermost, array->rank) >= path->unknown_until;
    for (size_t at = innermost; at && (at == innermost || array->is_column); at--) {
        array = path->steps[at - 1].type->core;
        buffer_puts(out, at == innermost ? "(" : ",");
        if (with_indexes)
            buffer_printf(out, "%" PRId64, array->first_index + (int64_t)path->steps[at].index);
        else
            buffer_puts(out, ":");
    }
    buffer_puts(out, ")");
}

/* A common block's name ends in a slash, and its variables are no components. */
static const char *member_mark(const struct type *record, const struct buffer *before)
{
    if (!before->size)
        return "";
    return record->language != LANGUAGE_FORTRAN ? "." : record->name[0] == '/' ? "" : "%";
}

static void append_steps(const struct path *path, size_t first, size_t last, bool with_indexes,
                         struct buffer *out)
{
    for (size_t at = first + 1; at <= last; at++) {
        const struct path_step *step = &path->steps[at];
        if (!is_named(path, at))
            continue;
        bool is_fortran = step[-1].type->language == LANGUAGE_FORTRAN;
        if (step->type->is_column)
            continue;
        if (step->member)
            buffer_printf(out, "%s%s", member_mark(step[-1].type->core, out),
                          as_written(step[-1].type->core, step->member->name));
        else if (is_fortran)
            append_subscripts(path, at, with_indexes, out);
        else if (with_indexes && at > path->unknown_until)
            buffer_printf(out, "[%" PRIu64 "]", step->index);
        else
            buffer_puts(out, "[]");
        if (step->member && step->member->bit_size)
            append_other_bit_fields(path, at, out);
    }
}

static bool ends_in_padding(const struct path *path)
{
    for (size_t at = 0; at < path->count; at++)
        if (path->steps[at].type->is_primitive)
            return false;
    return path->in_padding && path_is_user_record(last_step(path));
}

void path_append(const struct path *path, size_t first, bool with_indexes, struct buffer *out)
{
    append_steps(path, first, path_last_named(path), with_indexes, out);
    if (ends_in_padding(path))
        buffer_puts(out, ".(padding)");
}

static struct extent padding_of(const struct path *path)
{
    const struct path_step *step = last_step(path);
    const struct type *record = step->type->core;
    size_t next = members_starting_by(record, path->offset - step->start);
    const struct member *members = record->members.items;
    uint64_t start = next ? members[next - 1].offset + members[next - 1].size : 0;
    uint64_t end = next < record->members.count ? members[next].offset : record->size;
    return (struct extent){step->start + start, end > start ? end - start : 0};
}

static const char *spelled(const struct path *path, size_t first, const char *root,
                           bool with_indexes)
{
    struct buffer text = {0};
    buffer_puts(&text, root);
    path_append(path, first, with_indexes, &text);
    return store_text(path->steps[0].type->types->store, &text);
}

/* Thin wrappers of a library, such as Rust's Mutex and UnsafeCell, count as what they wrap. */
static bool holds_primitive(const struct path *path, size_t from)
{
    for (size_t at = from; at < path->count; at++) {
        const struct type *type = path->steps[at].type;
        if (type->is_primitive ||
            (type->core->is_library && text_starts_with(type->core->name, "core::cell::Unsafe")))
            return true;
    }
    return false;
}

/* By any of its names. A pointer to a lock is none. */
static bool is_lock(const struct type *type)
{
    if (type->core->kind == TYPE_POINTER || type->core->kind == TYPE_ARRAY)
        return false;
    for (unsigned depth = 0;
         depth < LIMIT_TYPE_DEPTH && type->kind == TYPE_ALIAS && !is_named_like_lock(type->name);
         depth++)
        type = type->target;
    return is_named_like_lock(type->name);
}

static void describe_surroundings(const struct path *path, size_t first, const char *root,
                                  uint64_t base, struct data_name *name)
{
    size_t last = path_last_named(path), owner = last, element = last;
    while (element > first && (path->steps[element].member || !is_named(path, element)))
        element--;
    if (element > first) {
        struct buffer text = {0};
        buffer_puts(&text, root);
        append_steps(path, first, element - 1, false, &text);
        name->array = store_text(path->steps[0].type->types->store, &text);
        const struct path_step *step = &path->steps[element];
        name->element = (struct extent){base + step->start, step->size};
        name->element_type = step->type->name;
    }
    if (ends_in_padding(path))
        owner = path->count;
    /* Where the record starts is not known if an unknown index comes after it. */
    while (owner-- > max_u64(first, path->unknown_until)) {
        const struct path_step *step = &path->steps[owner];
        if (path_is_user_record(step)) {
            name->owner = type_layout_of(step->type);
            name->owner_start = base + step->start;
            return;
        }
    }
}

static const struct type_member *member_at(const struct path *path, size_t at)
{
    const struct member *member = path->steps[at].member;
    const struct type_layout *record = member ? type_layout_of(path->steps[at - 1].type) : NULL;
    for (size_t i = 0; record && i < record->members.count; i++) {
        const struct type_member *found = &record->members.items[i];
        if (found->offset == member->offset && found->type == member->type->layout &&
            (member->is_base_class || found->name == member->name))
            return found;
    }
    return NULL;
}

static void describe_levels(const struct path *path, uint64_t base, struct data_name *name)
{
    struct name_store *store = path->steps[0].type->types->store;
    struct data_level *levels = store_array(store, path->count, sizeof *levels);
    size_t count = 0;
    for (; levels && count < path->count && !(count && levels[count - 1].type->is_primitive);
         count++) {
        const struct path_step *step = &path->steps[count];
        levels[count] = (struct data_level){
            .type = type_layout_of(step->type),
            .member = member_at(path, count),
            .lead = name->field_extent.start - (base + step->start),
            .is_placed = count >= path->unknown_until,
        };
        if (!levels[count].type)
            break;
    }
    name->levels.items = levels;
    name->levels.count = count;
}

void path_describe(const struct path *path, size_t first, const char *root, uint64_t address,
                   struct data_name *name)
{
    size_t last = max_u64(path_last_named(path), first);
    const struct path_step *field = &path->steps[last];
    uint64_t base = address - path->offset;
    name->field = spelled(path, first, root, true);
    name->pattern = spelled(path, first, root, false);
    name->language = path->steps[0].type->language;
    if (ends_in_padding(path)) {
        name->field_extent = padding_of(path);
    } else {
        name->field_type = field->type->name;
        name->field_extent = (struct extent){field->start, field->size};
        name->is_primitive = holds_primitive(path, last);
        for (size_t at = last; at < path->count; at++)
            name->is_lock |= name->is_primitive && is_lock(path->steps[at].type);
    }
    name->field_extent.start += base;
    describe_surroundings(path, first, root, base, name);
    describe_levels(path, base, name);
}
