#include "patch/tokens.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/hash.h"
#include "base/search.h"
#include "base/text.h"

enum {
    MARGIN = 8,
    LONGEST_NAME = 128,     /* that is searched for words */
    LONGEST_DELIMITER = 16, /* of a raw string in C++ */
};

struct last_word {
    uint64_t hash;
    const struct token *token;
};

static bool is_in_word(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c == '$' || (c & 0x80);
}

static size_t joined_line(const char *at)
{
    return at[0] != '\\' ? 0 : at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 0;
}

/* Gives `at` itself if no comment starts there. */
static const char *after_comment(const char *at, bool is_rust)
{
    if (text_starts_with(at, "//")) {
        while (*at && *at != '\n')
            at += !is_rust && joined_line(at) ? joined_line(at) : 1;
        return at;
    }
    for (size_t depth = 0; *at && (depth || text_starts_with(at, "/*"));) {
        bool opens = (is_rust || !depth) && text_starts_with(at, "/*");
        bool closes = !opens && text_starts_with(at, "*/");
        depth = depth + opens - closes;
        at += opens || closes ? 2 : 1;
        if (!depth)
            break;
    }
    return at;
}

/* In C, an unmatched quote, as in an #error, ends with its line. */
static const char *after_quoted(const char *at, bool is_rust)
{
    char quote = *at++;
    while (*at && *at != quote && (is_rust || *at != '\n'))
        at += joined_line(at) ? joined_line(at) : at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

/* `at` follows a word. Gives NULL unless that is the prefix of a raw string. */
static const char *after_raw_string(const char *word, const char *at, bool is_rust)
{
    size_t hashes = is_rust ? strspn(at, "#") : 0;
    if (at[hashes] != '"' || at[-1] != (is_rust ? 'r' : 'R') ||
        word + strspn(word, is_rust ? "bc" : "uUL8") != at - 1)
        return NULL;
    const char *delimiter = is_rust ? at : at + 1;
    size_t length = is_rust ? hashes : strcspn(delimiter, "(");
    if (!is_rust && (length > LONGEST_DELIMITER || !delimiter[length]))
        return NULL;
    for (at = delimiter + length + 1; *at; at++)
        if (*at == (is_rust ? '"' : ')') && !strncmp(at + 1, delimiter, length) &&
            (is_rust || at[1 + length] == '"'))
            return at + 1 + length + !is_rust;
    return at;
}

static const char *after_token(const char *at, bool is_rust, enum token_kind *kind)
{
    static const char pairs[] = "->::==!=<=>=&&||+=-=++--=>..";
    const char *end = at + 1;
    if (is_in_word(*at)) {
        *kind = isdigit((uint8_t)*at) ? TOKEN_NUMBER : TOKEN_WORD;
        while (is_in_word(*end) || (*kind == TOKEN_NUMBER && *end == '\'' && is_in_word(end[1])))
            end++;
        const char *raw = after_raw_string(at, end, is_rust);
        *kind = raw ? TOKEN_STRING : *kind;
        return raw ? raw : end;
    }
    /* Rust's lifetimes have one quote. */
    while (is_rust && *at == '\'' && is_in_word(*end))
        end++;
    *kind = TOKEN_STRING;
    if (*at == '"' || (*at == '\'' && (end == at + 1 || *end == '\'')))
        return after_quoted(at, is_rust);
    *kind = TOKEN_MARK;
    for (const char *pair = pairs; *pair; pair += 2)
        if (pair[0] == at[0] && pair[1] == at[1])
            return at + 2;
    return end;
}

/* A directive's brackets are a world of their own. */
static void match_brackets(struct token *tokens, size_t count)
{
    const struct token *open[2] = {NULL, NULL};
    for (struct token *token = tokens + MARGIN; token < tokens + count - MARGIN; token++) {
        if (token->directive != token[-1].directive)
            open[1] = NULL;
        const struct token **top = &open[token->directive != 0];
        const char *pair = token->kind == TOKEN_MARK ? strchr("()[]{}", token->text[0]) : NULL;
        bool opens = pair && strchr("([{", *pair);
        if (pair && !opens && *top && (*top)->text[0] == pair[-1]) {
            tokens[*top - tokens].partner = token;
            token->partner = *top;
            *top = (*top)->parent;
        }
        token->parent = *top;
        if (opens)
            *top = token;
    }
}

static bool link_words(struct token_list *list)
{
    list->words = TABLE_OF(struct last_word, uint64_t);
    VEC_EACH (token, &list->all) {
        if (token->kind != TOKEN_WORD)
            continue;
        uint64_t hash = hash_bytes(token->text, token->size);
        struct last_word *last = table_insert(&list->words, &hash, NULL);
        if (!last)
            return false;
        token->earlier = last->token;
        last->token = token;
    }
    return true;
}

static bool read_tokens(const char *at, enum language language, struct token_list *list)
{
    bool is_rust = language == LANGUAGE_RUST;
    uint32_t line = 1, directive = 0;
    bool ok = true, starts_line = true;
    while (ok && *at) {
        const char *end = after_comment(at, is_rust);
        if (end == at && (joined_line(at) || isspace((uint8_t)*at))) {
            starts_line |= *at == '\n';
            directive = *at == '\n' ? 0 : directive;
            end += max_u64(joined_line(at), 1);
        } else if (end == at) {
            directive = starts_line && *at == '#' && !is_rust ? line : directive;
            starts_line = false;
            struct token token = {.text = at, .line = line, .directive = directive};
            end = after_token(at, is_rust, &token.kind);
            if (language == LANGUAGE_GO && *at == '`' && strchr(end, '`')) {
                token.kind = TOKEN_STRING;
                end = strchr(end, '`') + 1;
            }
            token.size = (uint32_t)(end - at);
            ok = VEC_PUSH(&list->all, token);
        }
        for (; at < end; at++)
            line += *at == '\n';
    }
    return ok;
}

bool tokenize(const char *path, enum language language, const char *text, size_t size,
              struct token_list *list)
{
    const char *at = text + (text_starts_with(text, "\xEF\xBB\xBF") ? 3 : 0);
    bool ok = true;
    for (int i = 0; i < MARGIN; i++)
        ok &= VEC_PUSH(&list->all, (struct token){.text = at});
    ok =
        ok && (language == LANGUAGE_FORTRAN ? read_fortran_tokens(at, is_fixed_form(path, at), list)
                                            : read_tokens(at, language, list));
    for (int i = 0; i < MARGIN; i++)
        ok &= VEC_PUSH(&list->all, (struct token){.text = text + size, .line = UINT32_MAX});
    if (ok) {
        match_brackets(list->all.items, list->all.count);
        list->first = list->all.items + MARGIN;
    }
    return ok && link_words(list);
}

void tokens_free(struct token_list *list)
{
    VEC_FREE(&list->all);
    table_free(&list->words);
}

const struct token *token_last(const struct token_list *list, const struct token *word)
{
    uint64_t hash = hash_bytes(word->text, word->size);
    const struct last_word *last = table_find(&list->words, &hash);
    return last ? last->token : NULL;
}

const struct token *token_at_line(const struct token_list *list, uint32_t line)
{
    size_t low = MARGIN;
    SEARCH_PAST(low, list->all.count - MARGIN, list->all.items[low].line < line);
    return &list->all.items[low];
}

bool token_among(const struct token *token, const char *words)
{
    for (size_t length; token && token->size && *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == token->size && !memcmp(words, token->text, length))
            return true;
    }
    return false;
}

bool token_has(const struct token *token, const char *part)
{
    size_t length = strlen(part);
    for (size_t at = 0; token->kind == TOKEN_WORD && at + length <= token->size; at++)
        if (!strncasecmp(token->text + at, part, length))
            return true;
    return false;
}

bool token_has_word(const struct token *token, const char *words)
{
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "%.*s", TOKEN_TEXT(token));
    return token->kind == TOKEN_WORD && text_has_word(name, words);
}

bool token_is_in(const struct token *token, const char *text)
{
    for (const char *at = text; token->size && *at; at++)
        if ((at == text || !is_in_word(at[-1])) && !strncmp(at, token->text, token->size) &&
            !is_in_word(at[token->size]))
            return true;
    return false;
}

bool token_is_capitals(const struct token *token)
{
    for (size_t i = 0; i < token->size; i++)
        if (islower((uint8_t)token->text[i]))
            return false;
    return token->kind == TOKEN_WORD && token->size > 1;
}

const struct token *token_seek(const struct token *token, const char *words)
{
    uint32_t directive = token->directive;
    while (token->kind != TOKEN_END && !token_among(token, words) &&
           !(token->partner && token->partner < token) &&
           (!directive || token->directive == directive))
        token = token_skip(token);
    return token;
}

const struct token *token_find(const struct token *first, const struct token *end,
                               const char *words)
{
    for (; first < end; first++)
        if (token_among(first, words))
            return first;
    return NULL;
}

const struct token *token_angle_end(const struct token *open)
{
    size_t depth = 0;
    for (; token_among(open, "< >"); open = token_seek(open + 1, "< > ; {")) {
        depth += token_is(open, "<") ? 1 : SIZE_MAX;
        if (!depth)
            return open;
    }
    return NULL;
}
