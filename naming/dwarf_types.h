/* The reader of the types in one binary's DWARF. Its origins are Dwarf_Die. */
#pragma once

#include "naming/debug_info.h"
#include "naming/types.h"

/* An OpenMP region, by the record of what it shares. */
struct parallel_region {
    const void *record;
    Dwarf_Die function;
    uint64_t entry;
};

struct dwarf_types {
    struct types common;
    struct debug_info *info;
    struct table by_entry, regions;
    struct table declarations, units, confined; /* see declaration.c */
    path_span main_files;
    struct type *(*define_elsewhere)(struct type *record); /* in another binary; or gives NULL */
};

static inline struct dwarf_types *dwarf_types_of(const struct type *type)
{
    return (struct dwarf_types *)type->types;
}

void dwarf_types_init(struct dwarf_types *types, struct name_store *store, struct debug_info *info);
void dwarf_types_free(struct dwarf_types *types);

/* The type of a variable, member or function; never NULL. `language` is for units without one. */
struct type *type_of(struct dwarf_types *types, Dwarf_Die *die, enum language language);
/* The type that this entry itself is. */
struct type *dwarf_type_at(struct dwarf_types *types, Dwarf_Die *die, enum language language);
/* Whether the compiler made the record, of captured variables. */
bool is_closure_entry(Dwarf_Die *record, enum language language);
void dwarf_members(struct type *record, member_list *list, unsigned depth);
