/*
 * Fortran's arrays get a first dimension, or longer columns, and a scalar becomes the middle of an
 * array. Wherever the whole was used, a section of the old shape takes its place.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "patch/fortran.h"

/* These see only values and shape, of an element or a section as of the whole. */
#define TAKES_VALUES                                                                               \
    "if elseif while where case write sum product maxval minval maxloc minloc count any all size " \
    "shape dot_product matmul transpose norm2 abs sqrt exp log sin cos max min mod modulo sign "   \
    "real dble int nint floor ceiling merge iand ior ieor ishft kind"

enum {
    MOST_ON_STACK = 64 << 10, /* bytes */
};

struct array {
    struct fortran_edit *fortran;
    const char *name;
    const struct type_layout *block; /* the common block that has it, or NULL */
    bool is_component, is_allocatable;
    uint32_t rank, column; /* the dimension that grows, for longer columns */
    int64_t last;          /* the upper bound that this had */
    size_t declarations, shapes;
    const struct token *owner; /* the type of a component */
};

static bool refuse_at(const struct array *array, const struct source_file *file,
                      const struct token *at, const char *what)
{
    struct patch *patch = array->fortran->patch;
    return REFUSE(patch, "%s %s %s", source_place(patch, file, at), what, array->name);
}

static void insert(const struct array *array, const struct source_file *file, const char *at,
                   const char *text)
{
    splice_text(array->fortran->patch, file, at, 0, RANK_CLOSE, text);
}

/* The first token of a subscript, or the closing bracket. */
static const struct token *subscript(const struct token *open, uint32_t index)
{
    const struct token *at = open + 1;
    for (; index && at < open->partner; index--) {
        at = token_seek(at, ",");
        at += at < open->partner;
    }
    return at;
}

static uint32_t rank_of(const struct token *open)
{
    uint32_t rank = 0;
    while (subscript(open, rank) < open->partner)
        rank++;
    return rank;
}

static const struct token *attribute(const struct token *name, const char *words)
{
    const struct token *first = fortran_first(name), *colons = token_seek(first, "::");
    for (const struct token *at = first; colons < name && at < colons; at = token_skip(at))
        if (fortran_among(at, words))
            return at;
    return NULL;
}

/* The bracket before an entity's bounds, or NULL. */
static const struct token *shape_of(const struct token *name)
{
    const struct token *dimension = attribute(name, "dimension");
    if (token_opens(name + 1, "("))
        return name + 1;
    return dimension && token_opens(dimension + 1, "(") ? dimension + 1 : NULL;
}

static bool lengthen_column(struct array *array, const struct source_file *file,
                            const struct token *name)
{
    const struct edit *edit = array->fortran->edit;
    const struct token *first = subscript(name + 1, array->column);
    const struct token *end = token_seek(first, ","), *colon = token_seek(first, ": ,");
    bool has_lower = colon < end, is_negative = token_is(first, "-");
    if (has_lower && (colon != first + is_negative + 1 || colon[-1].kind != TOKEN_NUMBER))
        return refuse_at(array, file, name, "has no number for the lower bound of");
    int64_t lower = has_lower ? (int32_t)strtol(colon[-1].text, NULL, 10) : 1;
    const char *more = patch_printf(array->fortran->patch, " + %" PRIu64, edit->factor);
    if (end - 2 > first && !strncmp(token_end(end - 3), more, strlen(more)))
        return refuse_repeat(array->fortran->patch, file, name);
    array->last = (is_negative ? -lower : lower) - 1 +
                  (int64_t)(edit->type->size / max_u64(edit->type->element->size, 1));
    insert(array, file, token_end(end - 1), more);
    return true;
}

static bool edit_shape(struct array *array, const struct source_file *file,
                       const struct token *name)
{
    struct patch *patch = array->fortran->patch;
    const struct edit *edit = array->fortran->edit;
    const struct token *open = shape_of(name);
    if (!open && edit->kind == EDIT_VARIABLE && fortran_declares_type(fortran_first(name))) {
        array->shapes++;
        insert(array, file, token_end(name),
               patch_printf(patch, "(%" PRIu64 ")", 2 * edit->factor + 1));
    }
    if (!open)
        return true;
    array->shapes++;
    if (rank_of(open) != array->rank)
        return refuse_repeat(patch, file, name);
    array->is_allocatable = token_is(open + 1, ":");
    const char *first = array->is_allocatable ? ":" : patch_printf(patch, "%" PRIu64, edit->factor);
    if (edit->kind == EDIT_ROWS)
        return open == name + 1 ? lengthen_column(array, file, name)
                                : refuse_at(array, file, name, "shares with others the bounds of");
    if (open == name + 1)
        insert(array, file, token_end(open), patch_printf(patch, "%s, ", first));
    else
        insert(array, file, token_end(name),
               patch_printf(patch, "(%s, %.*s", first, TOKENS_TEXT(open + 1, open->partner)));
    return true;
}

/* A number, which fills an array of any shape. */
static bool is_number(const struct token *at)
{
    uint32_t statement = at->directive;
    at += token_is(at, "-");
    return at->kind == TOKEN_NUMBER && (at[1].directive != statement || token_is(at + 1, ","));
}

static bool edit_entity(struct array *array, const struct source_file *file,
                        const struct token *name)
{
    const struct token *after = token_opens(name + 1, "(") ? token_skip(name + 1) : name + 1;
    if (attribute(name, "pointer target bind parameter intent value optional"))
        return refuse_at(array, file, name, "lets other code rely on the shape of");
    if (token_is(after, "=") && !is_number(after + 1))
        return refuse_at(array, file, name, "lists the values of");
    if (fortran_starts_with(fortran_first(name), "common") && !array->block)
        return refuse_at(array, file, name, "has a common block with");
    array->declarations += fortran_declares_type(fortran_first(name));
    array->owner = array->is_component ? fortran_type_around(name) : NULL;
    return edit_shape(array, file, name);
}

/* A procedure may reach from an element to the next ones, and is handed a copy of a section. */
static bool is_handed_on(const struct token *name, const struct token *after)
{
    const struct token *open = name->parent;
    while (token_is(name - 1, "%"))
        name = (token_is(name - 2, ")") && name[-2].partner ? name[-2].partner : name - 1) - 1;
    return token_is(name - 1, "=>") ||
           (token_is(open, "(") && open[-1].kind == TOKEN_WORD && token_among(name - 1, "( , =") &&
            token_among(after, ", )") && !fortran_among(open - 1, TAKES_VALUES));
}

static const char *whole_section(const struct array *array)
{
    struct patch *patch = array->fortran->patch;
    const struct edit *edit = array->fortran->edit;
    if (edit->kind == EDIT_VARIABLE)
        return patch_printf(patch, "(%" PRIu64 ")", edit->factor + 1);
    const char *text = edit->kind == EDIT_ROWS ? "" : "1";
    for (uint32_t i = 0; i < array->rank; i++) {
        text = patch_printf(patch, "%s%s:", text, *text ? ", " : "");
        if (edit->kind == EDIT_ROWS && i == array->column)
            text = patch_printf(patch, "%s%" PRId64, text, array->last);
    }
    return patch_printf(patch, "(%s)", text);
}

static bool edit_whole(struct array *array, const struct source_file *file,
                       const struct token *name)
{
    const struct token *first = fortran_first(name), *after = name + 1;
    bool is_scalar = !array->rank, is_assigned = token_is(after, "=");
    if (fortran_among(name->parent ? name->parent - 1 : NULL, "allocated deallocate"))
        return true;
    if (is_assigned && (name->parent || fortran_among(name - 1, "do") ||
                        (array->is_allocatable && !is_number(after + 1))))
        return refuse_at(array, file, name, "assigns in a way that relies on the shape of");
    /* What it is assigned to may take over its bounds. */
    bool is_copied = token_is(name - 1, "=") && after == fortran_next(first);
    if (token_is(name - 1, "=>") || (!is_scalar && (is_copied || is_handed_on(name, after))))
        return refuse_at(array, file, name, "hands on the whole of");
    insert(array, file, token_end(name), whole_section(array));
    return true;
}

static bool edit_subscripts(struct array *array, const struct source_file *file,
                            const struct token *name)
{
    struct patch *patch = array->fortran->patch;
    const struct edit *edit = array->fortran->edit;
    const struct token *open = name + 1, *call = name->parent;
    if (rank_of(open) != array->rank)
        return refuse_at(array, file, name, "has other subscripts for");
    if (call && fortran_among(call - 1, "allocate")) {
        for (const struct token *at = call + 1; at < call->partner; at = token_skip(at))
            if (fortran_among(at, "source mold"))
                return refuse_at(array, file, name, "takes from another array the shape of");
        insert(array, file, token_end(open), patch_printf(patch, "%" PRIu64 ", ", edit->factor));
        return true;
    }
    if (is_handed_on(name, token_skip(open)))
        return refuse_at(array, file, name, "hands on a part of");
    if (edit->kind != EDIT_ROWS) {
        insert(array, file, token_end(open), "1, ");
        return true;
    }
    const struct token *colon = token_seek(subscript(open, array->column), ": :: ,");
    if (token_is(colon, "::") || (token_is(colon, ":") && token_among(colon + 1, ": , )")))
        insert(array, file, colon->text + 1, patch_printf(patch, "%" PRId64, array->last));
    return true;
}

static bool edit_use(struct array *array, const struct source_file *file, const struct token *name)
{
    const struct token *first = fortran_first(name);
    bool has_subscripts = token_opens(name + 1, "(") && name[1].directive == name->directive;
    if (fortran_among(first, "$omp"))
        return (!has_subscripts && name->parent &&
                fortran_among(name->parent - 1, "shared flush")) ||
               refuse_at(array, file, name, "has an OpenMP clause that relies on the shape of");
    if (fortran_starts_with(first, "use public private protected save volatile") &&
        !token_is(name - 1, "=>"))
        return true;
    if (fortran_starts_with(first, "# data namelist equivalence target pointer entry use") ||
        fortran_among(name->parent ? name->parent - 2 : NULL, "subroutine function"))
        return refuse_at(array, file, name, "lets other code rely on the shape of");
    return has_subscripts ? edit_subscripts(array, file, name) : edit_whole(array, file, name);
}

static bool is_it(const struct array *array, const struct token *at)
{
    if (!fortran_among(at, array->name) || (token_is(at - 1, "/") && token_is(at + 1, "/") &&
                                            fortran_starts_with(fortran_first(at), "common save")))
        return false;
    return array->is_component ==
           (token_is(at - 1, "%") || (fortran_is_entity(at) && fortran_type_around(at)));
}

static bool includes_block(const struct array *array, const struct token *at)
{
    const struct source_file *file = array->block ? fortran_included(array->fortran, at) : NULL;
    for (at = file ? file->tokens.first : NULL; at && at->kind; at = fortran_next(at))
        if (fortran_common_list(at, fortran_block_name(array->block)))
            return true;
    return false;
}

/* Whether the name means the array in this unit. Sets `*ok` to false where that cannot be told. */
static bool is_seen_in(const struct array *array, const struct source_file *file,
                       struct fortran_unit unit, bool *ok)
{
    const char *module = array->fortran->edit->target->package;
    const struct token *mention = NULL;
    size_t declarations = 0, blocks = 0;
    bool uses_module = false, imports = false;
    for (const struct token *at = unit.first; at < unit.end; at++) {
        bool is_first = at->directive != at[-1].directive;
        imports |= fortran_among(at, "include") || (is_first && fortran_among(at, "use"));
        uses_module |= module && fortran_among(at, module) &&
                       fortran_among(fortran_first(at), "use module submodule");
        blocks += includes_block(array, at);
        if (!is_it(array, at))
            continue;
        mention = at;
        declarations += fortran_is_entity(at) && fortran_declares_type(fortran_first(at));
        blocks += array->block &&
                  fortran_common_list(fortran_first(at), fortran_block_name(array->block));
    }
    if (!mention || array->is_component || (uses_module && !array->block) ||
        (blocks && declarations <= blocks))
        return mention;
    if (blocks || (!declarations && (imports || !array->block)))
        *ok = refuse_at(array, file, mention, "may or may not mean this");
    return false;
}

static bool edit_unit(struct array *array, const struct source_file *file, struct fortran_unit unit,
                      bool edits_uses)
{
    for (const struct token *at = unit.first; at < unit.end; at++)
        if (is_it(array, at) && fortran_is_entity(at) != edits_uses &&
            !(edits_uses ? edit_use : edit_entity)(array, file, at))
            return false;
    return true;
}

/* The innermost procedure or program around a line. */
static struct fortran_unit unit_around(const struct source_file *file, uint32_t line)
{
    const struct token *place = token_at_line(&file->tokens, line),
                       *at = place->kind ? fortran_first(place) : place;
    while (at[-1].kind && !(fortran_starts_unit(at) && fortran_unit_at(at).end > place))
        at = fortran_first(at - 1);
    return fortran_unit_at(at);
}

static bool edit_all(struct array *array, bool edits_uses)
{
    const struct declaration *declared = array->fortran->edit->target;
    if (!array->block && !array->is_component && !declared->package) {
        const struct source_file *file = source_of(array->fortran->patch, declared);
        return file && edit_unit(array, file, unit_around(file, declared->line), edits_uses);
    }
    bool ok = true;
    VEC_EACH (file, &array->fortran->files) {
        for (struct fortran_unit unit = {.end = (*file)->tokens.first}; ok && unit.end->kind;) {
            unit = fortran_unit_at(unit.end);
            if (is_seen_in(array, *file, unit, &ok))
                ok = edit_unit(array, *file, unit, edits_uses);
        }
    }
    return ok;
}

/* As the debug information has it: "real(8) (2,8)", or "hits(:,:)" for what a descriptor holds. */
static uint32_t rank_in(const char *text)
{
    const char *open = text ? strrchr(text, '(') : NULL;
    uint32_t rank = open != NULL;
    for (; open && *open && *open != ')'; open++)
        rank += *open == ',';
    return rank;
}

bool patch_fortran_array(struct fortran_edit *fortran)
{
    const struct edit *edit = fortran->edit;
    const struct data_name *data = edit->example;
    const struct type_layout *outer = data->levels.count ? data->levels.items->type : NULL;
    struct array array = {fortran, edit->target->name,
                          .is_component = edit->target->scope == SCOPE_MEMBER};
    if (!array.is_component && outer && outer->name && outer->name[0] == '/')
        array.block = outer;
    if (edit->kind == EDIT_VARIABLE && !edit->factor)
        return REFUSE(fortran->patch,
                      "Fortran cannot align %s; put it in a derived type with padding", array.name);
    if (edit->kind != EDIT_VARIABLE)
        array.rank =
            rank_in(edit->array && edit->array->element ? edit->array->name : data->pattern);
    if (edit->kind == EDIT_ROWS)
        array.column = rank_in(edit->type->name) - 1;
    if (!edit->target->package && !array.block && edit->array && edit->new_size > MOST_ON_STACK)
        return REFUSE(fortran->patch, "%s would take %" PRIu64 " bytes, perhaps of the stack",
                      array.name, edit->new_size);
    if ((array.block && !fortran_check_common(fortran, array.block)) || !edit_all(&array, false))
        return false;
    if (!array.shapes || (!array.block && (array.shapes > 1 || array.declarations > 1)))
        return REFUSE(fortran->patch, "%s is declared %s", array.name,
                      array.shapes ? "more than once" : "in no file of the source root");
    return edit_all(&array, true) && (!array.owner || fortran_check_kin(fortran, array.owner));
}
