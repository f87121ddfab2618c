#include "patch/c_syntax.h"

#include <ctype.h>
#include <stdlib.h>

#define TYPE_WORDS "void char short int long float double signed unsigned bool _Bool auto"
#define TAG_WORDS "struct class union enum"
#define STORAGE_WORDS "static extern inline mutable constexpr thread_local _Thread_local __thread"
#define ATTRIBUTE_WORDS "__attribute__ __attribute alignas _Alignas __declspec"
#define STATEMENT_WORDS "return else case do goto sizeof delete new throw co_return co_yield define"

bool c_opens_type(const struct token *brace)
{
    const struct token *token = brace - 1;
    while (!token_among(token, TAG_WORDS)) {
        if (token_is(token, ")") && token->partner &&
            (token_among(token->partner - 1, ATTRIBUTE_WORDS) ||
             token_is_capitals(token->partner - 1)))
            token = token->partner;
        else if (token->kind != TOKEN_WORD)
            return false;
        token--;
    }
    return true;
}

const struct token *c_type_keyword(const struct token *brace)
{
    for (const struct token *token = brace - 1; token->kind; token--) {
        if (token_among(token, TAG_WORDS))
            return token_is(token, "enum") || token_is(token - 1, "enum") ? NULL : token;
        if (token_is(token, "]") && token_is(token - 1, "]") && token->partner)
            token = token->partner;
        else if (token_is(token, ")") && token->partner &&
                 (token_among(token->partner - 1, ATTRIBUTE_WORDS) ||
                  token_is_capitals(token->partner - 1)))
            token = token->partner;
        else if (token->kind != TOKEN_WORD && token->kind != TOKEN_NUMBER &&
                 !token_among(token, ": :: , < >"))
            break;
    }
    return NULL;
}

const struct token *c_body_of(const source_list *files, const struct token *word)
{
    const struct token *tag = NULL;
    for (int turn = 0; turn < 2 && word; turn++, word = tag) {
        VEC_EACH (file, files) {
            for (const struct token *token = token_last(&(*file)->tokens, word); token;
                 token = token->earlier) {
                if (token_among(token - 1, "struct class") && token_opens(token + 1, "{"))
                    return token + 1;
                if (token_is(token - 1, "}") && token[-1].partner &&
                    c_type_keyword(token[-1].partner))
                    return token[-1].partner;
                if (token_is(token - 3, "typedef") && token_is(token - 2, "struct"))
                    tag = token - 1;
            }
        }
    }
    return NULL;
}

bool c_is_scalar(const struct token *word)
{
    return word && word->kind == TOKEN_WORD &&
           (token_among(
                word,
                "char short int long float double unsigned byte size_t __int128 u8 u16 u32 u64") ||
            (token_has(word, "int") && word->size > 2 && !memcmp(token_end(word) - 2, "_t", 2) &&
             (isdigit((uint8_t)token_end(word)[-3]) || token_has(word, "intptr"))) ||
            token_has(word, "__m128") || token_has(word, "__m256"));
}

const struct token *c_before_type(const struct token *word)
{
    for (word--; token_among(word, ":: struct class typename const volatile"); word--)
        word -= token_is(word, "::") && word[-1].kind == TOKEN_WORD &&
                !token_among(word - 1, STATEMENT_WORDS);
    return word;
}

const struct token *c_before_expression(const struct token *word)
{
    for (word--; token_among(word, ". -> ::"); word--) {
        word--;
        while (word->partner && word->partner < word) {
            word = word->partner;
            bool has_operand =
                token_is(word, "[") || token_among(word - 1, "] )") ||
                (word[-1].kind == TOKEN_WORD && !token_among(word - 1, STATEMENT_WORDS));
            word -= has_operand && !(token_is(word - 1, ")") && token_is(word - 2, "*"));
        }
    }
    return word;
}

bool c_takes_address(const struct token *sign)
{
    return token_is(sign, "&") && sign[-1].kind != TOKEN_NUMBER && !token_is(sign - 1, "]") &&
           (sign[-1].kind != TOKEN_WORD || token_is(sign - 1, "return") ||
            token_is(sign - 2, "define"));
}

const struct token *c_past_cast(const struct token *token)
{
    return token_opens(token, "(") && token_is(token->partner - 1, "*") ? token_skip(token) : token;
}

const struct token *c_macro(const source_list *files, const struct token *word)
{
    VEC_EACH (file, files)
        for (const struct token *token = token_last(&(*file)->tokens, word); token;
             token = token->earlier)
            if (token->directive && token_is(token - 1, "define"))
                return token[1].directive == token->directive ? token + 1 : NULL;
    return NULL;
}

bool c_number(const source_list *files, const struct token *token, uint64_t *value)
{
    if (token_is_capitals(token)) {
        const struct token *body = c_macro(files, token);
        if (!body)
            return false;
        token = body + token_is(body, "(");
        if (token_skip(body)->directive == body->directive || token_skip(body) > token + 2)
            return false;
    }
    if (token->kind != TOKEN_NUMBER)
        return false;
    char *end;
    *value = strtoull(token->text, &end, 0);
    return end + strspn(end, "uUlL") == token_end(token);
}

static const struct token *declaration_start(const struct token *token)
{
    for (;; token--) {
        const struct token *before = token - 1;
        if (!before->kind || before->directive != token->directive || before == token->parent ||
            token_is(before, ";") ||
            (token_is(before, ":") &&
             token_among(before - 1, "public private protected slots signals")) ||
            (token_is(before, "}") && !token_is(token, ",") &&
             !(before->partner && c_opens_type(before->partner))))
            return token;
        if (before->partner && before->partner < before)
            token = before->partner + 1;
    }
}

/* A name in capitals may be an attribute after the declared one: `long sent ALIGNED, received`. */
static const struct token *specifiers_end(const struct token *start, const struct token *name)
{
    const struct token *last = NULL, *token = start;
    size_t types = 0;
    for (; token < name; token = token_skip(token)) {
        if (token_among(token, "* & &&") || (token_is(token, "(") && token_is(token + 1, "*")))
            return token;
        if (token_is(token, "<") && !(token = token_angle_end(token)))
            return NULL;
        if (token_among(token, "= , :") || (token_is(token, "[") && !token_is(token + 1, "[")) ||
            (token_is(token, "{") && !c_opens_type(token)))
            break;
        if (token->kind == TOKEN_WORD && !token_is_capitals(token) &&
            !token_among(token, C_QUALIFIERS " " TAG_WORDS " " STORAGE_WORDS " " ATTRIBUTE_WORDS)) {
            last = token;
            types += !token_is(token - 1, "::");
        }
    }
    if (token >= name)
        return token == name && !token_is(name - 1, "::") ? name : NULL;
    bool is_sure = last && (types > 1 || (last + 1 == token && last > start));
    return is_sure && !token_among(last, TYPE_WORDS) && !token_is(last - 1, "::") ? last : NULL;
}

struct declarator c_declarator(const struct source_file *file, const struct token *name)
{
    /* The name of a pointer to a function or to an array stands in parentheses. */
    const struct token *outer = name;
    while (token_is(outer->parent, "(") && token_among(outer->parent + 1, "* &"))
        outer = outer->parent;
    struct declarator found = {file, name, declaration_start(outer),
                               NULL, NULL, token_seek(outer, ", ;")};
    found.specifiers_end = specifiers_end(found.start, name);
    for (const struct token *token = found.start; token < outer; token = token_skip(token)) {
        if (token_is(token, "<") && token_angle_end(token) && token_angle_end(token) < outer)
            token = token_angle_end(token);
        found.comma = token_is(token, ",") ? token : found.comma;
    }
    return found;
}

const struct token *c_type_word(const struct token *name)
{
    const struct token *type = name - 1;
    while (token_among(type, "* & && " C_QUALIFIERS))
        type--;
    if (token_is(type, ",") && !token_is(name->parent, "(")) {
        type = specifiers_end(declaration_start(name), name);
        while (type && token_among(--type, C_QUALIFIERS))
            continue;
    }
    if (token_is(type, "}") && type->partner)
        type = type->partner - 1;
    if (!token_is(type, ">"))
        return type && type->kind == TOKEN_WORD ? type : NULL;
    for (const struct token *start = declaration_start(name), *open = type; open > start; open--)
        if (token_is(open, "<") && token_angle_end(open) == type)
            return open - 1;
    return NULL;
}

static bool split_at(struct patch *patch, const struct declarator *declarator,
                     const struct token *comma)
{
    const struct token *start = declarator->start, *end = declarator->specifiers_end;
    if (!end || end == start || token_find(start, end, "{") ||
        !token_is(token_seek(comma, ";"), ";") || token_is(start->parent, "("))
        return REFUSE(patch,
                      "%.*s shares its declaration at %s with other names; give it one of its own",
                      TOKEN_TEXT(declarator->name), source_place(patch, declarator->file, start));
    bool breaks = comma[1].line == comma->line && start[-1].line != start->line &&
                  token_seek(comma, ";")[1].line != comma->line;
    splice_text(
        patch, declarator->file, comma->text, breaks ? 1 + strspn(comma->text + 1, " \t") : 1,
        RANK_OPEN,
        patch_printf(patch, ";%s", breaks ? line_break_at(patch, declarator->file, start) : ""));
    struct splice *copy = splice_text(patch, declarator->file, comma[1].text, 0, RANK_SPECIFIERS,
                                      patch_printf(patch, "%.*s ", TOKENS_TEXT(start, end - 1)));
    if (copy)
        copy->yields = true;
    return true;
}

bool c_split(struct patch *patch, const struct declarator *declarator, bool alone)
{
    return (!declarator->comma || split_at(patch, declarator, declarator->comma)) &&
           (!alone || !token_is(declarator->end, ",") ||
            split_at(patch, declarator, declarator->end));
}

bool c_follows_gap(const struct token *token)
{
    const char *start = token_end(token - 1);
    return memmem(start, (size_t)(token->text - start), GAP_COMMENT, strlen(GAP_COMMENT));
}

const struct token *c_definition(const struct token *word)
{
    for (const struct token *token = word->earlier; token; token = token->earlier)
        if (token->directive && token_is(token - 1, "define"))
            return token + 1;
    return NULL;
}

static bool looks_like_type(const struct token *word)
{
    return token_among(word, TYPE_WORDS) || token_among(word - 1, C_QUALIFIERS " :: " TAG_WORDS) ||
           (word->size > 2 && !memcmp(token_end(word) - 2, "_t", 2)) ||
           (isupper((uint8_t)word->text[0]) && !token_is_capitals(word));
}

/* Whether only a type stands between the start of a statement or parameter and `end`. */
static bool is_type_up_to(const struct token *start, const struct token *end)
{
    if (start >= end || start->kind != TOKEN_WORD || token_among(start, STATEMENT_WORDS))
        return false;
    for (const struct token *token = start; token < end; token = token_skip(token)) {
        if (token_is(token, "<") && token_angle_end(token))
            token = token_angle_end(token);
        else if (token->kind != TOKEN_WORD && !token_among(token, ":: * &") &&
                 !(token_is(token, "(") && token_among(token - 1, ATTRIBUTE_WORDS " _Atomic")))
            return false;
    }
    return true;
}

bool c_is_declared_here(const struct token *word)
{
    const struct token *type = word - 1;
    while (token_among(type, "* & " C_QUALIFIERS))
        type--;
    if (type->directive != word->directive || token_among(type, STATEMENT_WORDS) ||
        (word->directive && token_is(type - 1, "define")))
        return false;
    if (token_is(type, "(") && token_is(type + 1, "*") && token_is(word + 1, ")") &&
        token_among(word + 2, "[ ("))
        return is_type_up_to(declaration_start(type), type) && looks_like_type(type - 1);
    if (token_is(type, "}") && type->partner)
        return c_type_keyword(type->partner);
    /* A lambda's capture with a value of its own. */
    if (token_is(word->parent, "[") && token_among(type, "[ ,") && token_is(word + 1, "="))
        return word->parent->partner && token_among(word->parent->partner + 1, "( { mutable");
    if (token_is_capitals(type) && token_among(c_definition(type), "for while if do"))
        return false;
    if (type->kind == TOKEN_WORD && type + 1 == word)
        return true;
    const struct token *start = declaration_start(word);
    if (token_is(type, ",") && !token_among(word->parent, "( [")) {
        const struct token *first = specifiers_end(start, word);
        return first && is_type_up_to(start, first) && token_seek(start, ": ;") > word;
    }
    if (type->kind != TOKEN_WORD && !token_among(type, "> )"))
        return false;
    if (token_is(word->parent, "(") && !token_is(word->parent - 1, "for"))
        return looks_like_type(type) || (token_is(type, ">") && type + 1 != word);
    return is_type_up_to(start, word);
}

const struct token *c_scope_end(const struct token *name)
{
    const struct token *open = name->parent;
    if (open && open->partner && !token_is(open, "{"))
        open = token_seek(open->partner + 1, "{ ;");
    if (open && (open->partner || token_is(open, ";")))
        return token_skip(open) - 1;
    while (name->kind)
        name++;
    return name;
}

/* `word` is any place of the name that is not before `from`, or NULL. */
static const struct token *visible_from(const struct token *from, const struct token *word)
{
    for (const struct token *token = word; token; token = token->earlier)
        if (token <= from && c_is_declared_here(token) && c_scope_end(token) >= from)
            return token;
    return NULL;
}

const struct token *c_visible(const struct token *word)
{
    return visible_from(word, word);
}

bool c_may_be_macro(const struct source_file *file, const struct declaration *declared)
{
    for (const struct token *token = token_at_line(&file->tokens, declared->line);
         token->kind && token->line == declared->line; token++) {
        bool stands_alone =
            token_among(token - 1, "; { } " STORAGE_WORDS) || token[-1].line != token->line;
        if (token->kind == TOKEN_WORD && !token->directive &&
            (stands_alone || token_is(token + 1, "(")) &&
            (token_is_capitals(token) || c_definition(token)))
            return true;
    }
    return false;
}

void c_refuse_missing(struct patch *patch, const struct source_file *file,
                      const struct declaration *declared)
{
    const char *name = declared->name ? declared->name : "it";
    if (c_may_be_macro(file, declared))
        patch_refuse(patch,
                     "%s is declared by a macro at %s:%u, which may declare other things too", name,
                     file->path, declared->line);
    else
        patch_refuse(patch,
                     "%s has changed since the build: line %u does not declare %s as it did. "
                     "Rebuild and record again",
                     file->path, declared->line, name);
}

const struct token *c_find_name(struct patch *patch, const struct source_file *file,
                                const struct declaration *declared)
{
    const char *name = declared->name ? declared->name : "";
    const struct token *word =
        token_last(&file->tokens, &(struct token){.text = name, .size = (uint32_t)strlen(name)});
    const struct token *token = token_at_line(&file->tokens, declared->line);
    if (declared->is_a_use && token->kind && visible_from(token, word))
        return visible_from(token, word);
    for (; token->kind && token->line == declared->line; token++) {
        if (token->directive || !token_is(token, name))
            continue;
        if (c_is_declared_here(token) ||
            (token_among(token - 1, "} ::") || token_is_capitals(token - 1)))
            return token;
        if (declared->is_captured && visible_from(token, word))
            return visible_from(token, word);
    }
    c_refuse_missing(patch, file, declared);
    return NULL;
}

const struct token *c_assigned_value(const struct token *name)
{
    const struct token *token = name + 1;
    while (token_opens(token, "["))
        token = token_skip(token);
    if (!token_is(token++, "="))
        return NULL;
    return c_past_cast(token);
}

const struct token *c_allocation(const struct token *first, const struct token *end)
{
    for (; first < end; first++)
        if ((token_has(first, "alloc") || token_has(first, "memalign")) &&
            token_opens(first + 1, "("))
            return first;
    return NULL;
}
