/* Blank fields between those of a Go struct. */
#include <inttypes.h>

#include "patch/go.h"

#define GO_GAP_COMMENT " // against false sharing"

/* The brace before the fields, if the name declares a struct. */
static const struct token *body_of(const struct token *name, const char *keyword)
{
    if (!go_is_declared_by(name, keyword))
        return NULL;
    const struct token *type = token_opens(name + 1, "[") ? token_skip(name + 1) : name + 1;
    return go_is_struct_body(type + 1) ? type + 1 : NULL;
}

/* An embedded field is named after its type: "*sync.Mutex" declares Mutex. */
static const struct token *field_name(const struct token *first)
{
    first += token_is(first, "*");
    return token_is(first + 1, ".") ? first + 2 : first;
}

/* Where the next field starts: a name of the same list, a statement, or the closing brace. */
static const struct token *next_field(const struct token *field)
{
    if (token_is(field + 1, ","))
        return field + 2;
    const struct token *next = go_statement_last(field) + 1;
    return next + token_is(next, ";");
}

static bool has_fields_of(const struct token *body, const struct type_layout *record)
{
    const struct token *field = body + 1;
    VEC_EACH (member, &record->members) {
        if (field >= body->partner || !member->name || !token_is(field_name(field), member->name))
            return false;
        field = next_field(field);
    }
    return field == body->partner;
}

static bool lists_values(const struct token *brace)
{
    return token_opens(brace, "{") && brace + 1 != brace->partner &&
           !token_is(token_seek(brace + 1, ": ,"), ":");
}

/* A literal without keys must give every field a value, and a conversion needs the same fields. */
static bool check_mention(struct go_edit *go, const struct source_file *file,
                          const struct token *name)
{
    const struct token *before = name - 1 - 2 * token_is(name - 1, ".");
    const struct token *after = token_opens(name + 1, "[") ? token_skip(name + 1) : name + 1;
    before -= token_is(before, "*");
    const struct token *literal = NULL;
    if (!token_is(before, "]") && !token_is(before, ")") && lists_values(after))
        literal = after;
    for (const struct token *at = after + 1;
         token_is(before, "]") && token_opens(after, "{") && at < after->partner; at++)
        if (token_among(at - 1, "{ , :") && lists_values(at))
            literal = at;
    if (literal)
        return REFUSE(go->patch, "%s gives the fields of %.*s by position",
                      source_place(go->patch, file, literal), TOKEN_TEXT(name));
    bool converts = token_opens(after, "(") && after->line == name->line &&
                    !token_among(name - 1, "func . )") && !go_starts_statement(name);
    return !converts || REFUSE(go->patch, "%s converts another struct to %.*s",
                               source_place(go->patch, file, name), TOKEN_TEXT(name));
}

bool go_check_literals(struct go_edit *go, const struct token *name)
{
    VEC_EACH (other, &go->files)
        for (const struct token *at = (*other)->tokens.first; at->kind; at++)
            if (at != name && token_equals(at, name) && !check_mention(go, *other, at))
                return false;
    return true;
}

static void add_gap(struct go_edit *go, const struct source_file *file, const struct token *body,
                    const struct token *field, uint64_t bytes)
{
    struct patch *patch = go->patch;
    bool is_one_line = body->line == body->partner->line;
    const char *blank = patch_printf(patch, "_ [%" PRIu64 "]byte", bytes);
    const char *end = is_one_line ? "; " : line_break_at(patch, file, body + 1);
    const char *comment = is_one_line ? "" : GO_GAP_COMMENT;
    if (token_is(field - 1, ",")) {
        const char *type = patch_printf(
            patch, "%.*s", TOKENS_TEXT(go_after_names(field), go_statement_last(field)));
        splice_text(patch, file, field[-1].text, (size_t)(field->text - field[-1].text), RANK_GAP,
                    patch_printf(patch, " %s%s%s%s%s", type, end, blank, comment, end));
    } else if (field->line != field[-1].line) {
        splice_item(patch, file, field, body + 1, RANK_GAP,
                    patch_printf(patch, "%s" GO_GAP_COMMENT, blank));
    } else {
        splice_text(patch, file, token_end(field - 1), 0, RANK_GAP,
                    patch_printf(patch, token_is(field - 1, ";") ? " %s;" : "; %s", blank));
    }
}

static bool add_gaps(struct go_edit *go, const struct source_file *file, const struct token *name,
                     const struct token *body)
{
    const struct edit *edit = go->edit;
    if (!has_fields_of(body, edit->type))
        return REFUSE(go->patch,
                      "%s has changed since the build: %.*s has other fields now. "
                      "Rebuild and record again",
                      file->path, TOKEN_TEXT(name));
    if (token_is(body->partner + 1, "="))
        return REFUSE(go->patch, "%s gives the struct a value",
                      source_place(go->patch, file, name));
    const struct token *field = body + 1;
    size_t index = 0;
    VEC_EACH (gap, &edit->gaps) {
        for (; index < gap->before; index++)
            field = next_field(field);
        add_gap(go, file, body, field, gap->bytes);
    }
    return go_check_literals(go, name) && go_check_kin(go, name);
}

bool patch_go_record(struct go_edit *go)
{
    const struct edit *edit = go->edit;
    const char *wanted = edit->target->name ? edit->target->name : edit->example->variable->name;
    const struct source_file *home = NULL;
    const struct token *name = NULL, *body = NULL;
    for (size_t i = 0; i < go->own_files; i++) {
        const struct source_file *file = go->files.items[i];
        for (const struct token *at = file->tokens.first; at->kind; at++) {
            const struct token *found =
                token_is(at, wanted) ? body_of(at, edit->target->name ? "type" : "var") : NULL;
            if (found && body)
                return REFUSE(go->patch, "both %s and %s declare %s",
                              source_place(go->patch, home, name),
                              source_place(go->patch, file, at), wanted);
            if (found)
                home = file, name = at, body = found;
        }
    }
    return body ? add_gaps(go, home, name, body)
                : REFUSE(go->patch, "no file of its package declares %s as a struct", wanted);
}
