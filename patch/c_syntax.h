/* As much of the declarations of C and C++ as an edit needs. */
#pragma once

#include "patch/tree.h"

#define C_QUALIFIERS "const volatile restrict __restrict __restrict__ _Atomic"
#define C_BYTES "char void uint8_t int8_t u8 byte"

/* One name of a declaration that may have several, as in `static long a, *b = 0;`. */
struct declarator {
    const struct source_file *file;
    const struct token *name;
    const struct token *start;          /* of the whole declaration */
    const struct token *specifiers_end; /* where the first declarator starts; NULL if not clear */
    const struct token *comma;          /* before this one, or NULL */
    const struct token *end;            /* the comma or semicolon after it */
};

struct declarator c_declarator(const struct source_file *file, const struct token *name);
/* Makes it start a declaration, and with `alone` end it too. Refuses if that cannot be done. */
bool c_split(struct patch *patch, const struct declarator *declarator, bool alone);
/* Whether the brace opens the body of a type, rather than of a function or an initialiser. */
bool c_opens_type(const struct token *brace);
/* The `struct`, `class` or `union` whose body the brace opens, past any base classes; or NULL. */
const struct token *c_type_keyword(const struct token *brace);
/* The body of the struct that a word names, by its tag or through a typedef; or NULL. */
const struct token *c_body_of(const source_list *files, const struct token *word);
/* The last word of the type of a declared name, or NULL. */
const struct token *c_type_word(const struct token *name);
/* Whether a word, which may be NULL, names a type of numbers. */
bool c_is_scalar(const struct token *word);
/* The token before `const struct ns::name`. */
const struct token *c_before_type(const struct token *word);
/* The token before `a.b->name`. */
const struct token *c_before_expression(const struct token *word);
/* Whether it is an & that has no left operand. */
bool c_takes_address(const struct token *sign);
/* The token after a cast to a pointer; else the token itself. */
const struct token *c_past_cast(const struct token *token);
/* As c_definition, in any of the files. */
const struct token *c_macro(const source_list *files, const struct token *word);
/* Whether a token is an integer, or a macro for one. */
bool c_number(const source_list *files, const struct token *token, uint64_t *value);
/* Whether the comment that goes with a gap stands just before the token. */
bool c_follows_gap(const struct token *token);
/* What follows the name in the #define of a word, earlier in its file; or NULL. */
const struct token *c_definition(const struct token *word);
/* Whether a word is being declared rather than used. In doubt, it is. */
bool c_is_declared_here(const struct token *word);
/* Where the scope of a declared name ends. */
const struct token *c_scope_end(const struct token *name);
/* The declaration in the same file that a word refers to, or NULL. */
const struct token *c_visible(const struct token *word);
/* The name of a variable or member at the place that was recorded for it. Refuses otherwise. */
const struct token *c_find_name(struct patch *patch, const struct source_file *file,
                                const struct declaration *declared);
/* Whether a macro on the recorded line may have made the declaration. */
bool c_may_be_macro(const struct source_file *file, const struct declaration *declared);
/* For a declaration that is not where it was recorded. */
void c_refuse_missing(struct patch *patch, const struct source_file *file,
                      const struct declaration *declared);
/* The first token of the value, past a cast; NULL unless `name`, with any subscripts, is assigned
 * to. */
const struct token *c_assigned_value(const struct token *name);
/* The first call of malloc or its like from `first` up to `end`, or NULL. */
const struct token *c_allocation(const struct token *first, const struct token *end);
/* The argument that gives the size: the last of the C library's functions, else that with sizeof.
 */
const struct token *c_size_argument(const struct token *call);
/* Checks that nothing relies on the present layout of the record whose body an edit is in, and
 * mends what it can. */
bool c_allow_growth(struct patch *patch, const struct edit *edit, const struct source_file *home,
                    const struct token *body);
