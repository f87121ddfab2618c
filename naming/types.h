/* The types of one binary, read from DWARF as far as they are needed. */
#pragma once

#include "naming/debug_info.h"

enum type_kind {
    TYPE_VOID, /* also functions, and what cannot be read */
    TYPE_SCALAR,
    TYPE_POINTER,
    TYPE_ARRAY, /* of one dimension */
    TYPE_RECORD,
    TYPE_ALIAS, /* a typedef or a qualifier */
};

struct member {
    const char *name; /* NULL for a base class or an anonymous member */
    struct type *type;
    uint64_t offset, size; /* the bytes that hold any of its bits */
    uint64_t alignment;
    uint8_t bit_size;
    bool is_base_class;
    Dwarf_Die die;
};

struct type {
    enum type_kind kind;
    enum language language;
    const char *name;           /* as a cast would spell it */
    const char *before, *after; /* what a declaration has around the declared name */
    struct type *target;        /* pointed to, repeated or renamed */
    uint64_t count;             /* of an array; 0 if it is open-ended */
    bool is_reference, is_union, is_anonymous;
    bool is_library; /* a record whose members mean nothing to the user */
    bool is_closure; /* a record that the compiler made of captured variables */
    struct types *types;
    Dwarf_Die die;

    /* Set by type_complete. */
    struct type *core; /* behind the aliases, and defined if any unit defines it */
    uint64_t size, alignment;
    bool is_primitive;
    bool has_arrays;
    bool members_overlap, is_packed;
    SPAN(struct member) members; /* by offset */

    const struct type_layout *layout; /* set by type_layout_of */
};

struct types {
    struct name_store *store;
    struct debug_info *info;
    bool is_library; /* the binary is not the user's */
    struct table by_entry;
    struct table declarations, units, confined; /* see declaration.c */
    path_span main_files;
    struct type nothing;
};

void types_init(struct types *types, struct name_store *store, struct debug_info *info);
void types_free(struct types *types);

/* The type of a variable, member or function; never NULL. `language` is for units without one. */
struct type *type_of(struct types *types, Dwarf_Die *die, enum language language);
/* Reads the size and the members of the type and of all that it contains. Returns it. */
struct type *type_complete(struct type *type);
/* The record itself, unless it is only declared and another unit defines it. */
struct type *type_definition(struct type *record);
/* A record's first template argument that is a type, or NULL. */
struct type *type_argument(struct type *record);
/* What to call a complete record, whichever qualifiers and typedefs led to it; or NULL. */
const char *type_record_name(const struct type *type);
/* Whether the compiler made the record, of captured variables. */
bool is_closure_entry(Dwarf_Die *record, enum language language);
/* Without const and volatile. */
const struct type *type_unqualified(const struct type *type);
/* Of a complete type. NULL without memory. */
const struct type_layout *type_layout_of(struct type *type);
