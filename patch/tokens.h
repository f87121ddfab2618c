/* Source text as tokens, without comments. No macro is expanded. */
#pragma once

#include <string.h>

#include "base/table.h"
#include "base/vec.h"
#include "naming/names.h"

enum token_kind {
    TOKEN_END, /* several stand at both ends, so a token's neighbours always exist */
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_MARK,
};

struct token {
    const char *text;
    uint32_t size, line;
    enum token_kind kind;
    uint32_t directive;          /* the line on which its #directive starts, or 0 */
    const struct token *partner; /* of a bracket that has one */
    const struct token *parent;  /* the opening bracket around it, or NULL */
    const struct token *earlier; /* of a word: where the same one last stood, or NULL */
};

struct token_list {
    VEC(struct token) all;
    const struct token *first;
    struct table words;
};

/* The text ends with a NUL. False without memory. */
bool tokenize(const char *path, enum language language, const char *text, size_t size,
              struct token_list *list);
/* fortran_tokens.c. Each token's `directive` is the number of its statement. */
bool read_fortran_tokens(const char *text, bool is_fixed, struct token_list *list);
bool is_fixed_form(const char *path, const char *text);
void tokens_free(struct token_list *list);
/* The last place of a word, from which `earlier` leads to the others; or NULL. */
const struct token *token_last(const struct token_list *list, const struct token *word);
/* The first token on the line or after it. */
const struct token *token_at_line(const struct token_list *list, uint32_t line);
/* Whether it is one of the words, which have a space between them. */
bool token_among(const struct token *token, const char *words);
/* Whether it is a word with this in it, in any letter case. */
bool token_has(const struct token *token, const char *part);
/* Whether it is a name made of one of the words and perhaps others, as `write_all` is of "write".
 */
bool token_has_word(const struct token *token, const char *words);
/* Whether it stands in the text as a whole word. */
bool token_is_in(const struct token *token, const char *text);
/* Whether it is in capitals, as macros are. */
bool token_is_capitals(const struct token *token);
/* The first of the words at or after `token` outside any further brackets, else where those end. */
const struct token *token_seek(const struct token *token, const char *words);
/* The first such word from `first` up to `end`, at any depth; or NULL. */
const struct token *token_find(const struct token *first, const struct token *end,
                               const char *words);
/* The > of a <, or NULL. */
const struct token *token_angle_end(const struct token *open);

static inline bool token_is(const struct token *token, const char *text)
{
    return token && token->size && token->text[0] == text[0] &&
           !strncmp(token->text, text, token->size) && !text[token->size];
}

static inline bool token_equals(const struct token *a, const struct token *b)
{
    return a->size == b->size && !memcmp(a->text, b->text, a->size);
}

static inline bool token_opens(const struct token *token, const char *bracket)
{
    return token_is(token, bracket) && token->partner;
}

/* The next token, or that after the brackets that this one opens. */
static inline const struct token *token_skip(const struct token *token)
{
    return (token->partner && token->partner > token ? token->partner : token) + 1;
}

static inline const char *token_end(const struct token *token)
{
    return token->text + token->size;
}

/* The arguments for "%.*s". */
#define TOKEN_TEXT(token) (int)(token)->size, (token)->text
#define TOKENS_TEXT(first, last) (int)(token_end(last) - (first)->text), (first)->text
