/* What the edits of Fortran have in common. A token's `directive` is the number of its statement.
 */
#pragma once

#include "patch/tree.h"

struct fortran_edit {
    struct patch *patch;
    const struct edit *edit;
    source_list files; /* all that are Fortran */
};

/* A program, module or procedure; or the whole of an included file. */
struct fortran_unit {
    const struct token *first, *end;
};

/* Names have no letter case. */
bool fortran_among(const struct token *token, const char *words);
const struct token *fortran_first(const struct token *token);
/* The first token of the next statement. */
const struct token *fortran_next(const struct token *token);
/* Whether the statement starts with one of the keywords, rather than assigning to such a name. */
bool fortran_starts_with(const struct token *first, const char *keywords);
bool fortran_declares_type(const struct token *first);
/* Whether the token is a name that its statement declares or gives an attribute. */
bool fortran_is_entity(const struct token *name);
/* The name of the derived type whose definition starts with this statement, or NULL. */
const struct token *fortran_defined_type(const struct token *first);
/* The same for the definition around a token. */
const struct token *fortran_type_around(const struct token *token);
bool fortran_starts_unit(const struct token *first);
/* The unit that starts with this statement. */
struct fortran_unit fortran_unit_at(const struct token *first);
/* The file that an `include` at this token brings in, or NULL. */
const struct source_file *fortran_included(struct fortran_edit *fortran, const struct token *at);
const char *fortran_block_name(const struct type_layout *block);
/* The first name of the block in this statement, or NULL. The blank one is "". */
const struct token *fortran_common_list(const struct token *first, const char *block);

/* Refuses if a derived type's size or list of components shows anywhere. */
bool fortran_check_kin(struct fortran_edit *fortran, const struct token *type);
/* Refuses unless every statement about the block lists the same variables. */
bool fortran_check_common(struct fortran_edit *fortran, const struct type_layout *block);
bool patch_fortran_record(struct fortran_edit *fortran);
bool patch_fortran_array(struct fortran_edit *fortran);
