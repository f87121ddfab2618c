/* What grows with a record, and the checks that nothing relies on how it is laid out now. */
#pragma once

#include "patch/c_syntax.h"

enum kin_kind {
    KIN_TYPE, /* the record, a name for it, or a record that holds it */
    KIN_POINTER_TYPE,
    KIN_VALUE, /* a variable or member of such a type, or an array of them */
    KIN_POINTER,
};

struct kinsman {
    uint64_t hash; /* of the name */
    enum kin_kind kind;
    bool is_direct; /* it is of the edited record itself */
};

struct growth {
    struct patch *patch;
    const struct edit *edit;
    const struct type_layout *record; /* the edit's, or that whose array it lengthens */
    const struct source_file *home, *file;
    const struct token *body;
    source_list files;
    struct table kin;    /* of struct kinsman */
    struct table bodies; /* of the records among them */
};

/* What a word names, if that is kin. */
bool kin_of(const struct growth *growth, const struct token *word, struct kinsman *found);
/* The declaration that a word in a function refers to, if it is in that function; or NULL. */
const struct token *local_declaration(const struct token *word);
/* Whether a number of bytes is written down, rather than worked out from the kin or a variable. */
bool is_fixed_size(const struct growth *growth, const struct token *first, const struct token *end);

/* Each looks at one word that is kin, and refuses if the edit would break what stands there. */
bool check_reliance(const struct growth *growth, const struct token *use, struct kinsman kin);
bool check_room(const struct growth *growth, const struct token *use, struct kinsman kin);
/* The same for any word, which may be a member of the record. */
bool check_member(const struct growth *growth, const struct token *use);

/* Says "its layout is yours to change: FILE:LINE " and the deed. Always false. */
bool refuse_reliance(const struct growth *growth, const struct token *at, const char *deed);
