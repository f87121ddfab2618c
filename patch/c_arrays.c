/*
 * Spreads an array's elements by giving it one more dimension, or its rows by making them longer.
 * Every use of the array, and of each pointer to it, must be one that is understood.
 */
#include <inttypes.h>

#include "patch/c_syntax.h"

enum holder_form {
    FORM_ARRAY,
    FORM_POINTER,
    FORM_CONTAINER,
};

/* A name for the array: its own, or that of a pointer to its start. */
struct array_name {
    const struct source_file *file;
    const struct token *name;
    enum holder_form form;
};

struct spreading {
    struct patch *patch;
    const struct edit *edit;
    const char *dimension; /* "[8]" */
    VEC(struct array_name) names;
    source_list files; /* that can see the name at hand */
    bool has_storage;
};

static bool refuse_use(struct spreading *work, const struct source_file *file,
                       const struct token *use)
{
    return REFUSE(work->patch,
                  "%s uses %.*s in a way that may rely on its elements lying side by side",
                  source_place(work->patch, file, use), TOKEN_TEXT(use));
}

static bool add_name(struct spreading *work, const struct source_file *file,
                     const struct token *use)
{
    const struct token *name = c_visible(use);
    if (!name || token_among(use - 1, ". ->"))
        return refuse_use(work, file, use);
    VEC_EACH (known, &work->names)
        if (known->name == name)
            return true;
    work->patch->failed |= !VEC_PUSH(&work->names, (struct array_name){.file = file, .name = name});
    return true;
}

/* After `name` or `name.data()`, if the value ends there; else NULL. */
static const struct token *end_of_whole(const struct token *name)
{
    const struct token *end =
        token_is(name + 1, ".") && token_is(name + 2, "data") ? name + 5 : name + 1;
    return name->kind == TOKEN_WORD && token_among(end, "; , ]") ? end : NULL;
}

/* Where a pointer gets its value from. */
static bool follow_value(struct spreading *work, const struct source_file *file,
                         const struct token *name)
{
    const struct token *value = c_assigned_value(name), *end = token_seek(value, ", ;");
    if (token_among(value, "NULL nullptr 0"))
        return true;
    if (token_is(value - 1, ")"))
        splice_around(work->patch, file, value - 2, value - 2, "(",
                      patch_printf(work->patch, ")%s", work->dimension));
    if (end_of_whole(value))
        return add_name(work, file, value);
    const struct token *size = token_find(value, end, "sizeof"),
                       *count = token_seek(value, "[ , ;");
    work->has_storage = true;
    if (token_is(value, "new") && token_opens(count, "[") && token_skip(count) + 2 >= end) {
        splice_around(work->patch, file, count, count->partner, "", work->dimension);
        return true;
    }
    if (!c_allocation(value, value + 1) || !size || token_find(size + 1, end, "sizeof"))
        return refuse_use(work, file, name);
    /* The size of the pointer's own element grows by itself, and that of a type can be made to. */
    bool has_parentheses = token_opens(size + 1, "(");
    const struct token *operand = size + 1 + has_parentheses;
    for (const struct token *token = operand; token < (has_parentheses ? size[1].partner : end);
         token++)
        if (token_equals(token, name))
            return true;
    if (!has_parentheses || operand->kind != TOKEN_WORD ||
        token_find(operand, size[1].partner, "[ . ->") ||
        (c_visible(operand) && !token_find(c_declarator(file, c_visible(operand)).start, operand,
                                           "typedef using struct class typename")))
        return refuse_use(work, file, name);
    splice_around(work->patch, file, size, size[1].partner - 1, "", work->dimension);
    return true;
}

static bool change_initialiser(struct spreading *work, const struct array_name *array,
                               const struct token *open)
{
    open += token_is(open, "=");
    if (token_among(open, ", ;") || (token_opens(open, "{") && open + 1 == open->partner))
        return true;
    if (token_opens(open, "{") && token_is(open + 1, "0") && open + 2 == open->partner) {
        /* In C++, only empty braces stand for any number of levels without a warning. */
        if (work->edit->target->language == LANGUAGE_CXX)
            splice_text(work->patch, array->file, open[1].text, 1, RANK_OPEN, "");
        return true;
    }
    bool is_rows = work->edit->kind == EDIT_ROWS;
    if (!token_opens(open, "{") || work->edit->subscripts != 1)
        return refuse_use(work, array->file, array->name);
    for (const struct token *item = open + 1, *end; item < open->partner; item = end + 1) {
        end = token_seek(item, ",");
        if (item->directive || token_is(item, "[") || token_find(item, end, "#") ||
            (is_rows && !token_is(item, "{")))
            return refuse_use(work, array->file, array->name);
        if (!is_rows)
            splice_around(work->patch, array->file, item, end - 1, "{", "}");
    }
    return true;
}

static bool change_array(struct spreading *work, const struct array_name *array)
{
    const struct edit *edit = work->edit;
    const struct token *open = array->name + 1;
    for (uint32_t i = edit->kind != EDIT_ROWS; i < edit->subscripts && token_opens(open, "["); i++)
        open = token_skip(open);
    const char *factor = patch_printf(work->patch, "%" PRIu64, edit->factor);
    if (token_opens(open, "[") &&
        (edit->kind == EDIT_ROWS
             ? token_is(open->partner - 2, "+") && token_is(open->partner - 1, factor)
             : token_is(open->partner + 1, "[") && token_is(open->partner + 2, factor)))
        return refuse_repeat(work->patch, array->file, open);
    if (!token_opens(open, "[") || (edit->kind != EDIT_ROWS && token_is(token_skip(open), "[")) ||
        (token_is(array->name - 1, "*") && !edit->array))
        return refuse_use(work, array->file, array->name);
    bool is_simple = token_seek(open + 1, "< > & | ^ ?") == open->partner;
    if (edit->kind == EDIT_ROWS)
        splice_around(
            work->patch, array->file, open + 1, open->partner - 1, is_simple ? "" : "(",
            patch_printf(work->patch, "%s + %" PRIu64, is_simple ? "" : ")", edit->factor));
    else
        splice_around(work->patch, array->file, open, open->partner, "", work->dimension);
    work->has_storage = true;
    return change_initialiser(work, array, token_seek(open, "= { , ;"));
}

/* A count alone, or with a zero to fill with, which is then dropped. */
static bool check_count(struct spreading *work, const struct source_file *file,
                        const struct token *name, const struct token *open)
{
    const struct token *comma = token_seek(open + 1, ",");
    if (comma == open->partner)
        return true;
    if (!token_is(comma + 1, "0") || comma + 2 != open->partner || comma->line != comma[1].line)
        return refuse_use(work, file, name);
    splice_text(work->patch, file, comma->text, (size_t)(token_end(comma + 1) - comma->text),
                RANK_OPEN, "");
    return true;
}

static void include_array(struct patch *patch, const struct source_file *file)
{
    const struct token *first = file->tokens.first, *include = NULL;
    unsigned depth = 0, least = UINT32_MAX;
    for (const struct token *token = first; token->kind; token++) {
        if (!token->directive || !token_is(token - 1, "#"))
            continue;
        depth = depth + token_among(token, "if ifdef ifndef") - token_is(token, "endif");
        if (token_is(token, "include") && token_is(token + 2, "array"))
            return;
        if (token_is(token, "include") && token_is(token + 1, "<") && depth < least) {
            include = token - 1;
            least = depth;
        }
    }
    include = include ? include : first;
    splice_text(patch, file, include->text, 0, RANK_NEW_ITEM,
                patch_printf(patch, "#include <array>%s", line_break_at(patch, file, include)));
}

static bool change_container(struct spreading *work, const struct declarator *declarator,
                             const struct token *open)
{
    struct patch *patch = work->patch;
    const struct token *name = declarator->name, *end = open + 1;
    while ((end = token_seek(end, "< > , ;")) && token_is(end, "<") && token_angle_end(end))
        end = token_angle_end(end) + 1;
    if (!token_among(end, "> ,") || work->edit->subscripts != 1 || token_among(name - 1, "* &") ||
        token_is(name + 1, "[") || (token_is(end, ",") && token_is(open - 1, "vector")))
        return refuse_use(work, declarator->file, name);
    if (work->edit->target->is_before_2011)
        return REFUSE(patch, "the elements of %.*s would become a std::array, which needs C++11",
                      TOKEN_TEXT(name));
    if (token_find(open, end, "array"))
        return refuse_repeat(patch, declarator->file, name);
    if (!c_split(patch, declarator, true))
        return false;
    const char *after = patch_printf(patch, ", %" PRIu64 ">", work->edit->factor);
    if (declarator->comma)
        splice_text(patch, declarator->file, declarator->comma[1].text, 0, RANK_SPECIFIERS,
                    patch_printf(patch, "%.*sstd::array<%.*s%s%.*s ",
                                 TOKENS_TEXT(declarator->start, open),
                                 TOKENS_TEXT(open + 1, end - 1), after,
                                 TOKENS_TEXT(end, declarator->specifiers_end - 1)));
    else
        splice_around(patch, declarator->file, open + 1, end - 1, "std::array<", after);
    include_array(patch, declarator->file);
    work->has_storage = true;
    if (token_opens(name + 1, "("))
        return check_count(work, declarator->file, name, name + 1);
    const struct token *value = name + 1 + token_is(name + 1, "=");
    return token_among(value, ", ;") || (token_is(value, "{") && token_is(value + 1, "}")) ||
           refuse_use(work, declarator->file, name);
}

static bool change_declaration(struct spreading *work, struct array_name *array)
{
    const struct token *name = array->name, *star = name - 1;
    struct declarator declarator = c_declarator(array->file, name);
    if (token_is(name->parent, "("))
        return REFUSE(work->patch,
                      "%.*s at %s is a parameter, and its callers would have to change too",
                      TOKEN_TEXT(name), source_place(work->patch, array->file, name));
    const struct token *container =
        token_is(name->parent, "[") ? NULL : token_find(declarator.start, name, "vector array");
    bool is_rows = work->edit->kind == EDIT_ROWS;
    array->form = container && token_is(container + 1, "<") ? FORM_CONTAINER
                  : token_is(name + 1, "[")                 ? FORM_ARRAY
                                                            : FORM_POINTER;
    if (array->form == FORM_ARRAY)
        return change_array(work, array);
    if (is_rows || work->edit->subscripts != 1)
        return refuse_use(work, array->file, name);
    if (array->form == FORM_CONTAINER)
        return change_container(work, &declarator, container + 1);
    while (token_among(star, C_QUALIFIERS))
        star--;
    if (token_is(star, "*") && !token_among(star - 1, "* auto"))
        splice_around(work->patch, array->file, star, name, "(",
                      patch_printf(work->patch, ")%s", work->dimension));
    else if (!token_among(star - token_is(star, "*"), "auto [ ,"))
        return refuse_use(work, array->file, name);
    return !token_is(name + 1, "=") || follow_value(work, array->file, name);
}

static bool takes_one_object(const struct token *callee)
{
    if (token_has(callee, "atomic") || token_has(callee, "__sync"))
        return token_has_word(callee, "load store read set fetch add sub inc dec exchange xchg "
                                      "cmpxchg swap cas init clear lock");
    if (token_has(callee, "pthread_") || token_has(callee, "omp_") || token_has(callee, "mtx_"))
        return token_has_word(callee, "mutex spin rwlock cond lock mtx");
    return token_has_word(callee, "lock unlock trylock") && !token_has_word(callee, "all") &&
           token_seek(callee + 2, ",") == callee[1].partner;
}

/* Whether a pointer to one element can reach no other: it goes to an atomic or a lock, or is only
 * dereferenced. */
static bool is_harmless_address(const struct token *sign)
{
    const struct token *callee = token_is(sign->parent, "(") ? sign->parent - 1 : NULL,
                       *pointer = sign - 2;
    if (callee && takes_one_object(callee))
        return true;
    if (!token_is(sign - 1, "=") || !c_is_declared_here(pointer) || !token_is(pointer->parent, "{"))
        return false;
    for (const struct token *use = sign, *end = c_scope_end(pointer); use < end; use++) {
        bool is_argument = token_among(use - 1, "( ,") && token_is(use->parent, "(") &&
                           token_among(use + 1, ") ,");
        if (token_equals(use, pointer) && !token_is(use + 1, "->") &&
            !(is_argument && is_harmless_address(use)) &&
            !(token_is(use - 1, "*") && !token_among(use + 1, "++ -- [")))
            return false;
    }
    return true;
}

static bool is_measured(const struct token *before)
{
    before -= token_is(before, "*");
    return token_is(before - token_is(before, "("), "sizeof");
}

/* As in memset(counts, 0, sizeof counts), which is right for any layout. */
static bool is_in_clearing(const struct token *use)
{
    const struct token *open = use->parent;
    while (token_is(open, "(") && !token_is(open - 1, "memset"))
        open = open->parent;
    if (!token_opens(open, "(") || !token_equals(token_seek(open + 1, ",") - 1, use))
        return false;
    const struct token *size = token_find(open, open->partner, "sizeof");
    for (; size && size < open->partner; size++)
        if (token_equals(size, use))
            return !token_is(size + 1, "[");
    return false;
}

/* A macro may do anything with its argument. */
static bool is_passed_to_macro(const struct spreading *work, const struct token *before,
                               const struct token *after)
{
    const struct token *call =
        token_among(before, "( ,") && token_among(after, ", )") && after[-1].parent
            ? after[-1].parent - 1
            : NULL;
    const struct token *parameters =
        call && call->kind == TOKEN_WORD ? c_macro(&work->files, call) : NULL;
    if (!token_opens(parameters, "("))
        return false;
    for (const struct token *token = parameters->partner; token->directive == parameters->directive;
         token++) {
        const struct token *operand = token + 1 + token_is(token + 1, "(");
        bool is_parameter = false;
        for (const struct token *name = parameters + 1; name < parameters->partner; name += 2)
            is_parameter |= token_equals(name, operand);
        if (is_parameter &&
            (token_is(token, "sizeof") || (c_takes_address(token) && !is_harmless_address(token))))
            return true;
    }
    return false;
}

/* For an element or a row, which ends before `after`. */
static bool change_element(struct spreading *work, const struct source_file *file,
                           const struct token *use, const struct token *after)
{
    bool is_rows = work->edit->kind == EDIT_ROWS;
    const struct token *before = c_before_expression(use), *end = after;
    while (is_rows && token_opens(end, "["))
        end = token_skip(end);
    bool is_row = is_rows && end == after;
    for (; token_is(before, "(") && before->partner == end &&
           (before[-1].kind != TOKEN_WORD || token_is(before - 1, "sizeof"));
         end++)
        before--;
    bool is_passed = is_passed_to_macro(work, before, end);
    bool escapes = is_passed || (token_is(before, "(") && token_is(before - 1, "addressof")) ||
                   (c_takes_address(before) && !is_harmless_address(before));
    /* What starts at the first row may go on through them all. */
    bool is_first = token_is(after - 2, "0") && token_is(after - 3, "[");
    bool relies =
        is_rows ? (is_first && (is_row || escapes)) ||
                      (is_row && (is_measured(before) || is_passed || token_among(before, ": &")))
                : is_measured(before) || escapes;
    /* An OpenMP section, as in reduction(+: sums[0:n]). */
    if (relies || (use->directive && token_is(token_seek(use + 2, ": ?"), ":")))
        return refuse_use(work, file, use);
    if (!is_rows)
        splice_around(work->patch, file, use, after - 1, "", "[0]");
    return true;
}

static bool change_use(struct spreading *work, const struct source_file *file,
                       const struct token *use, enum holder_form form)
{
    const struct token *before = c_before_expression(use), *after = use + 1;
    uint32_t subscripts = 0;
    for (; subscripts < work->edit->subscripts && token_opens(after, "["); subscripts++)
        after = token_skip(after);
    bool is_member_call = form == FORM_CONTAINER && token_is(after, ".") && !subscripts &&
                          token_opens(after + 2, "(");
    if (is_member_call && token_is(after + 1, "at")) {
        after = token_skip(after + 2);
        subscripts++;
    }
    if (subscripts == work->edit->subscripts)
        return change_element(work, file, use, after);
    if (subscripts)
        return refuse_use(work, file, use);
    if (form == FORM_POINTER && token_is(after, "="))
        return token_is(before, "*") ? refuse_use(work, file, use) : follow_value(work, file, use);
    if (token_is(before, "=") && end_of_whole(use))
        return add_name(work, file, before - 1);
    if (form == FORM_CONTAINER &&
        (is_member_call ? token_among(after + 1, "resize reserve") : token_opens(after, "(")))
        return check_count(work, file, use, is_member_call ? after + 2 : after);
    bool is_tested = token_among(before, "! ]") || token_among(after, "== !=") ||
                     (token_is(before, "(") && token_is(after, ")") &&
                      token_among(before - 1, "free if assert shared"));
    bool is_captured = token_is(use->parent, "[") && token_among(before, "[ , &") &&
                       token_among(after, "] ,") && use->parent[-1].kind != TOKEN_WORD;
    bool sizes_allocation = is_measured(before) && token_is(before, "*") &&
                            c_allocation(c_declarator(file, use).start - 1, use);
    return (is_member_call && token_among(after + 1, "size empty clear")) || is_captured ||
           is_in_clearing(use) || (form == FORM_POINTER && (is_tested || sizes_allocation)) ||
           refuse_use(work, file, use);
}

static bool change_uses(struct spreading *work, const struct array_name *array,
                        const struct source_file *file, enum declared_scope scope)
{
    const struct token *end = scope == SCOPE_LOCAL ? c_scope_end(array->name) : NULL;
    for (const struct token *use = end ? array->name : file->tokens.first; use->kind && use != end;
         use++) {
        if (use == array->name || !token_equals(use, array->name))
            continue;
        bool is_of_member = token_among(use - 1, ". ->");
        if (!is_of_member && c_is_declared_here(use)) {
            struct array_name again = {file, use, array->form};
            /* In C, a member is never named without a dot or an arrow. */
            if (scope != SCOPE_MEMBER && work->edit->target->language == LANGUAGE_C &&
                token_is(use->parent, "{") && c_opens_type(use->parent))
                continue;
            if (scope == SCOPE_PROGRAM &&
                token_find(c_declarator(file, use).start, use, "extern")) {
                if (!change_declaration(work, &again))
                    return false;
                continue;
            }
            return REFUSE(work->patch,
                          "%s declares another %.*s, and their uses cannot be told apart",
                          source_place(work->patch, file, use), TOKEN_TEXT(use));
        }
        if (scope == SCOPE_MEMBER ? !is_of_member && work->edit->target->language == LANGUAGE_C
                                  : is_of_member)
            continue;
        if (!change_use(work, file, use, array->form))
            return false;
    }
    return true;
}

/* The debug information knows the scope of the first name, and the source shows that of the others.
 */
static enum declared_scope scope_of(const struct spreading *work, const struct array_name *array,
                                    bool is_first)
{
    const struct declaration *target = work->edit->target;
    if (is_first && !target->is_a_use && !target->is_captured)
        return target->scope;
    for (const struct token *open = array->name->parent; open; open = open->parent)
        if (!token_is(open, "{") || token_among(open - 1, ") const noexcept"))
            return SCOPE_LOCAL;
    if (array->name->parent &&
        !token_find(array->name->parent - 2, array->name->parent, "namespace"))
        return SCOPE_MEMBER;
    return token_find(c_declarator(array->file, array->name).start, array->name, "static")
               ? SCOPE_UNIT
               : SCOPE_PROGRAM;
}

static bool change_name(struct spreading *work, size_t index)
{
    struct array_name array = work->names.items[index];
    enum declared_scope scope = scope_of(work, &array, !index);
    work->files.count = 0;
    source_list_add(work->patch, &work->files, array.file);
    const struct declaration *target = work->edit->target;
    bool is_private = scope == SCOPE_LOCAL ||
                      (scope != SCOPE_PROGRAM && target->unit_files.count &&
                       array.file == source_open(work->patch, target, target->unit_files.items[0]));
    if (scope != SCOPE_LOCAL)
        sources_around(work->patch, target, is_private ? REACH_UNIT : REACH_PROGRAM, &work->files);
    bool ok =
        (is_private || check_outsiders(work->patch, target)) && change_declaration(work, &array);
    for (size_t i = 0; ok && i < work->files.count; i++)
        ok = change_uses(work, &array, work->files.items[i], scope);
    return ok;
}

bool patch_c_array(struct patch *patch, const struct edit *edit)
{
    const struct source_file *file = source_of(patch, edit->target);
    const struct token *name = file ? c_find_name(patch, file, edit->target) : NULL;
    if (!name)
        return false;
    struct spreading work = {patch, edit, patch_printf(patch, "[%" PRIu64 "]", edit->factor),
                             .has_storage = false};
    bool ok = VEC_PUSH(&work.names, (struct array_name){.file = file, .name = name});
    patch->failed |= !ok;
    for (size_t i = 0; ok && i < work.names.count; i++)
        ok = change_name(&work, i);
    VEC_FREE(&work.names);
    VEC_FREE(&work.files);
    if (ok && !work.has_storage)
        return REFUSE(patch, "the source does not show where %.*s gets its elements from",
                      TOKEN_TEXT(name));
    /* An array that is a member makes its record grow. */
    return ok && (edit->target->scope != SCOPE_MEMBER || !edit->array || !name->parent ||
                  c_allow_growth(patch, edit, file, name->parent));
}
