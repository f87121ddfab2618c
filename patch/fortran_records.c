/* Characters as padding in a derived type or a common block. */
#include <inttypes.h>
#include <strings.h>

#include "patch/fortran.h"

#define FORTRAN_GAP_COMMENT " ! against false sharing"

typedef VEC(const struct token *) name_list;

static bool are_one_name(const struct token *a, const struct token *b)
{
    return a->size == b->size && !strncasecmp(a->text, b->text, a->size);
}

static void add_name(struct patch *patch, name_list *names, const struct token *name)
{
    VEC_EACH (known, names)
        if (!name || are_one_name(*known, name))
            return;
    patch->failed |= !VEC_PUSH(names, name);
}

/* The word by which a whole object is written, read, sent or seen as something else; or NULL. */
static const struct token *showing_word(const struct token *name)
{
    const struct token *first = fortran_first(name);
    for (const struct token *at = first; at < name; at++)
        if (at->kind == TOKEN_WORD && !token_is(at - 1, "%") &&
            (fortran_among(at, "print write read namelist equivalence common data transfer sizeof "
                               "storage_size c_sizeof c_loc c_f_pointer loc") ||
             (fortran_among(at - 1, "call") && !strncasecmp(at->text, "mpi_", 4))))
            return at;
    return NULL;
}

static bool follow(struct fortran_edit *fortran, const struct source_file *file,
                   const struct token *name, name_list *names)
{
    struct patch *patch = fortran->patch;
    const struct token *first = fortran_first(name), *word;
    const struct token *after = token_opens(name + 1, "(") ? token_skip(name + 1) : name + 1;
    if (fortran_among(name - 2, "extends"))
        add_name(patch, names, fortran_defined_type(first));
    if (name == first + 2 && fortran_declares_type(first)) {
        add_name(patch, names, fortran_type_around(name));
        for (const struct token *at = after; at < fortran_next(first); at++)
            if (fortran_is_entity(at))
                add_name(patch, names, at);
    }
    if (token_is(name - 1, "=>"))
        add_name(patch, names, name - 2);
    if (token_is(after, "%") || fortran_among(name - 2, "size allocated associated") ||
        !(word = showing_word(name)))
        return true;
    return REFUSE(patch, "%s has the whole of %.*s in a %.*s, which would see the padding",
                  source_place(patch, file, name), TOKEN_TEXT(name), TOKEN_TEXT(word));
}

/* A constructor would need a value for what is new. */
static bool check_mention(struct fortran_edit *fortran, const struct source_file *file,
                          const struct token *name)
{
    const struct token *first = fortran_first(name), *end = fortran_next(first);
    if (fortran_defined_type(first) == name &&
        (token_is(name + 1, "(") || fortran_among(end, "sequence") ||
         fortran_among(token_find(first, name, "bind BIND"), "bind")))
        return REFUSE(fortran->patch, "%s fixes the layout of %.*s",
                      source_place(fortran->patch, file, name), TOKEN_TEXT(name));
    return !token_opens(name + 1, "(") || name + 1 >= end || token_is(name - 1, "%") ||
           REFUSE(fortran->patch, "%s constructs a %.*s from a list of its components",
                  source_place(fortran->patch, file, name), TOKEN_TEXT(name));
}

bool fortran_check_kin(struct fortran_edit *fortran, const struct token *type)
{
    name_list names = {0};
    bool ok = VEC_PUSH(&names, type);
    for (size_t i = 0; ok && i < names.count; i++) {
        bool is_constructed = !i;
        VEC_EACH (file, &fortran->files) {
            for (const struct token *at = (*file)->tokens.first; ok && at->kind; at++) {
                if (!are_one_name(at, names.items[i]))
                    continue;
                is_constructed |=
                    fortran_among(fortran_first(at), "type") &&
                    fortran_defined_type(fortran_first(at)) == at &&
                    fortran_among(token_find(fortran_first(at), at, "extends EXTENDS"), "extends");
                ok = (!is_constructed || check_mention(fortran, *file, at)) &&
                     follow(fortran, *file, at, &names);
            }
        }
    }
    VEC_FREE(&names);
    return ok;
}

static bool refuse_changed(struct fortran_edit *fortran, const struct source_file *file,
                           const struct token *at, const char *name)
{
    return REFUSE(fortran->patch, "%s does not list the members of %s as they were built",
                  source_place(fortran->patch, file, at), name);
}

/* Puts a statement on a line of its own, before the one that `next` starts. */
static bool add_statement(struct patch *patch, const struct source_file *file,
                          const struct token *next, const struct token *model, const char *text)
{
    const char *start = memrchr(file->text.bytes, '\n', (size_t)(next->text - file->text.bytes));
    const char *line_break = line_break_at(patch, file, model),
               *indent = strchr(line_break, '\n') + 1;
    start = start ? start + 1 : file->text.bytes;
    if (start + strspn(start, " \t") != next->text)
        return REFUSE(patch, "%s has more than one statement", source_place(patch, file, next));
    splice_text(
        patch, file, start, 0, RANK_GAP,
        patch_printf(patch, "%s%s%.*s", indent, text, (int)(indent - line_break), line_break));
    return true;
}

static const char *gap_name(const struct fortran_edit *fortran, const struct gap *gap)
{
    struct buffer name = {0};
    spell_fortran_gap_name(fortran->edit->type, gap, &name);
    const char *kept = patch_printf(fortran->patch, "%s", buffer_text(&name));
    fortran->patch->failed |= name.failed;
    buffer_free(&name);
    return kept;
}

static const char *gap_statement(struct patch *patch, const struct gap *gap, const char *name)
{
    return patch_printf(patch, "character(%" PRIu64 ") :: %s" FORTRAN_GAP_COMMENT, gap->bytes,
                        name);
}

static bool add_component(struct fortran_edit *fortran, const struct source_file *file,
                          const struct token *next, const struct token *model,
                          const struct gap *gap)
{
    struct patch *patch = fortran->patch;
    const char *text = gap_statement(patch, gap, gap_name(fortran, gap));
    const struct token *first = fortran_first(next), *entity = first;
    while (entity < next && !fortran_is_entity(entity))
        entity++;
    if (entity == next)
        return add_statement(patch, file, first, model, text);
    if (next[-2].line != next[-1].line || entity->line != first->line)
        return REFUSE(patch, "the list at %s cannot be split", source_place(patch, file, next));
    const char *line_break = line_break_at(patch, file, first);
    splice_text(patch, file, next[-1].text, 1, RANK_GAP,
                patch_printf(patch, "%s%s%s%.*s", line_break, text, line_break,
                             TOKENS_TEXT(first, entity - 1)));
    return true;
}

static bool pad_type(struct fortran_edit *fortran, const struct source_file *file,
                     const struct token *name)
{
    const struct edit *edit = fortran->edit;
    const struct gap *gap = edit->gaps.items, *gaps_end = gap + edit->gaps.count;
    const struct token *at = fortran_next(name), *model = at;
    /* The parent of an extended type is its first component. */
    size_t index = token_find(fortran_first(name), name, "extends EXTENDS") != NULL;
    for (; at->kind && !(at == fortran_first(at) && fortran_among(at, "end endtype contains"));
         at++) {
        if (!fortran_is_entity(at))
            continue;
        const char *built =
            index < edit->type->members.count ? edit->type->members.items[index].name : NULL;
        if (!built || !fortran_among(at, built))
            return refuse_changed(fortran, file, name, edit->target->name);
        if (gap < gaps_end && gap->before == index &&
            !add_component(fortran, file, at, model, gap++))
            return false;
        index++;
    }
    if (index != edit->type->members.count || !at->kind)
        return refuse_changed(fortran, file, name, edit->target->name);
    return (gap == gaps_end || add_component(fortran, file, at, model, gap)) &&
           fortran_check_kin(fortran, name);
}

const char *fortran_block_name(const struct type_layout *block)
{
    return strcmp(block->name, "//") ? block->declared->name : "";
}

static const struct token *next_in_block(const struct token *name)
{
    const struct token *after = token_opens(name + 1, "(") ? token_skip(name + 1) : name + 1;
    return after + (token_is(after, ",") && after->directive == name->directive);
}

static bool lists_members(const struct token *at, const struct type_layout *block)
{
    uint32_t statement = at->directive;
    VEC_EACH (member, &block->members) {
        if (at->directive != statement || !member->name || !fortran_among(at, member->name))
            return false;
        at = next_in_block(at);
    }
    return at->directive != statement || token_is(at, "/");
}

static bool is_equivalenced(const struct token *first, const struct type_layout *block)
{
    for (const struct token *at = first;
         fortran_starts_with(first, "equivalence") && at < fortran_next(first); at++)
        VEC_EACH (member, &block->members)
            if (member->name && fortran_among(at, member->name))
                return true;
    return false;
}

bool fortran_check_common(struct fortran_edit *fortran, const struct type_layout *block)
{
    size_t count = 0;
    const char *symbol = patch_printf(fortran->patch, "%s_", fortran_block_name(block));
    VEC_EACH (file, &fortran->patch->listed)
        if (symbol[1] && language_of_file(file->path) == LANGUAGE_C &&
            is_named_in(fortran->patch,
                        patch_printf(fortran->patch, "%s/%s", fortran->patch->root, file->path),
                        symbol))
            return REFUSE(fortran->patch, "%s uses %s from C", file->path, block->name);
    VEC_EACH (file, &fortran->files) {
        for (const struct token *at = (*file)->tokens.first; at->kind; at = fortran_next(at)) {
            const struct token *list = fortran_common_list(at, fortran_block_name(block));
            if (list && !lists_members(list, block))
                return refuse_changed(fortran, *file, at, block->name);
            if (is_equivalenced(at, block) ||
                (fortran_starts_with(at, "bind") &&
                 fortran_among(fortran_next(at) - 2, fortran_block_name(block))))
                return REFUSE(fortran->patch, "%s relies on the layout of %s",
                              source_place(fortran->patch, *file, at), block->name);
            count += list != NULL;
        }
    }
    return count || REFUSE(fortran->patch, "no file in the source root declares %s", block->name);
}

static bool pad_common(struct fortran_edit *fortran, const struct source_file *file,
                       const struct token *name)
{
    struct patch *patch = fortran->patch;
    const struct token *first = fortran_first(name);
    const char *line_break = line_break_at(patch, file, first), *statements = NULL;
    size_t index = 0;
    VEC_EACH (gap, &fortran->edit->gaps) {
        const char *padding = gap_name(fortran, gap);
        const char *statement = gap_statement(patch, gap, padding);
        statements = statements ? patch_printf(patch, "%s%s%s", statements, line_break, statement)
                                : statement;
        for (; index + 1 < gap->before; index++)
            name = next_in_block(name);
        const struct token *last = token_opens(name + 1, "(") ? name[1].partner : name;
        if (gap->before)
            splice_text(patch, file, token_end(last), 0, RANK_GAP,
                        patch_printf(patch, ", %s", padding));
        else
            splice_text(patch, file, name->text, 0, RANK_GAP, patch_printf(patch, "%s, ", padding));
    }
    return !statements || add_statement(patch, file, first, first, statements);
}

bool patch_fortran_record(struct fortran_edit *fortran)
{
    const struct edit *edit = fortran->edit;
    bool is_common = edit->type->name && edit->type->name[0] == '/';
    if (is_common && !fortran_check_common(fortran, edit->type))
        return false;
    const struct source_file *home = NULL;
    const struct token *name = NULL;
    VEC_EACH (file, &fortran->files) {
        for (const struct token *at = (*file)->tokens.first; at->kind; at = fortran_next(at)) {
            const struct token *found =
                is_common ? fortran_common_list(at, fortran_block_name(edit->type))
                          : fortran_defined_type(at);
            if (is_common && found && !pad_common(fortran, *file, found))
                return false;
            if (is_common || !fortran_among(found, edit->target->name))
                continue;
            if (name)
                return REFUSE(fortran->patch, "both %s and %s define %s",
                              source_place(fortran->patch, home, name),
                              source_place(fortran->patch, *file, found), edit->target->name);
            home = *file;
            name = found;
        }
    }
    if (is_common)
        return true;
    return name ? pad_type(fortran, home, name)
                : REFUSE(fortran->patch, "no file in the source root defines %s",
                         edit->target->name);
}
