/* What the edits of Rust have in common. */
#pragma once

#include "patch/tree.h"

struct rust_edit {
    struct patch *patch;
    const struct edit *edit;
    source_list files;
};

/* A struct, enum or union. */
struct rust_item {
    const struct source_file *file;
    const struct token *attributes, *start, *name, *body; /* `start` is its visibility or keyword */
};

/* The first token of `pub(crate) token`, and of the attributes before a token. */
const struct token *rust_with_visibility(const struct token *token);
const struct token *rust_with_attributes(const struct token *token);
/* The name of a field in a body, or NULL. */
const struct token *rust_find_field(const struct token *body, const char *name);
bool rust_is_in_macro(const struct token *token);
/* Refuses unless there is just one. */
bool rust_find_item(struct rust_edit *work, const struct type_layout *record,
                    struct rust_item *found);
/* "core" in a crate without the standard library, else "std". */
const char *rust_library(const struct rust_edit *work);

bool rust_change_record(struct rust_edit *work);
bool rust_wrap(struct rust_edit *work);
