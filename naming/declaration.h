/* Where the source declares things, whose they are, and what their objects would put up with. */
#pragma once

#include "naming/dwarf_types.h"

void declarations_init(struct dwarf_types *types);
void declarations_free(struct dwarf_types *types);

/* Of a variable, a member or a record. NULL without memory. */
const struct declaration *declaration_at(struct dwarf_types *types, Dwarf_Die *die,
                                         enum language language);
/* The same for a record or one of its members. */
const struct declaration *member_declaration_at(const struct type *record, Dwarf_Die *die);
/* See `alignable_to` in names.h. */
uint64_t most_safe_alignment(struct type *record);
