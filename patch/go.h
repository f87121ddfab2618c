/* What the edits of Go have in common. */
#pragma once

#include "patch/tree.h"

struct go_edit {
    struct patch *patch;
    const struct edit *edit;
    source_list files; /* of the package, and then the others that may use it */
    size_t own_files;
};

bool go_starts_statement(const struct token *token);
const struct token *go_statement_first(const struct token *token);
const struct token *go_statement_last(const struct token *token);
/* Whether the brace opens the fields of a struct. Accepts NULL. */
bool go_is_struct_body(const struct token *brace);
/* Whether the token is one of the names that a `var` or `type` (the keyword) declares. */
bool go_is_declared_by(const struct token *name, const char *keyword);
/* The type after a list of names. */
const struct token *go_after_names(const struct token *name);

/* Refuses if the layout or the list of fields of a type, or of a variable's, shows anywhere. */
bool go_check_kin(struct go_edit *go, const struct token *name);
/* Refuses if a struct is made by position or from another. `name` is where it is declared. */
bool go_check_literals(struct go_edit *go, const struct token *name);
bool patch_go_record(struct go_edit *go);
bool patch_go_variable(struct go_edit *go);
bool patch_go_elements(struct go_edit *go);
