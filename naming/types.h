/* Types, read as far as they are needed. What describes them is behind `struct type_reader`. */
#pragma once

#include "naming/names.h"
#include "naming/store.h"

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
    bool is_embedded; /* in Go, it is declared by its type alone */
    size_t rank;      /* in the order of declaration */
    void *origin;     /* the reader's own; may be NULL */
};

typedef VEC(struct member) member_list;

struct type {
    enum type_kind kind;
    enum language language;
    const char *name;           /* as a cast would spell it */
    const char *before, *after; /* what a declaration has around the declared name */
    struct type *target;        /* pointed to, repeated or renamed */
    uint64_t count;             /* of an array; 0 if it is open-ended */
    /* In Fortran. One array stands for all dimensions unless each has constant bounds. */
    int64_t first_index;
    uint8_t rank;
    bool is_column;     /* a further dimension of the array around it */
    bool is_descriptor; /* a record that holds the address and the bounds of an array of `target` */
    bool is_reference, is_union, is_anonymous;
    bool is_library; /* a record whose members mean nothing to the user */
    bool is_closure; /* a record that the compiler made of captured variables */
    bool is_atomic, is_only_declared;
    uint64_t stated_size, stated_alignment; /* 0 where they follow from its parts */
    struct types *types;
    void *origin; /* the reader's own */

    /* Set by type_complete. */
    struct type *core; /* behind the aliases, and defined if any unit defines it */
    uint64_t size, alignment;
    bool is_primitive;
    bool has_arrays;
    bool members_overlap, is_packed;
    SPAN(struct member) members; /* by offset */

    const struct type_layout *layout; /* set by type_layout_of */
};

/* What is asked only on demand. All but the first may be NULL. */
struct type_reader {
    /* In the order of declaration, with types that type_complete_below has completed. */
    void (*members)(struct type *record, member_list *list, unsigned depth);
    /* Of a record that is only declared; NULL if there is none. */
    struct type *(*definition)(struct type *record);
    struct type *(*argument)(struct type *record);
    const char *(*typedef_name)(struct type *record);
    const struct declaration *(*declaration)(const struct type *record, void *origin);
    uint64_t (*alignable_to)(struct type *record); /* see names.h */
};

/* The types of one binary or runtime. A reader embeds this in its own state. */
struct types {
    const struct type_reader *reader;
    struct name_store *store;
    bool is_library; /* the binary is not the user's */
    struct type nothing;
};

void types_init(struct types *types, const struct type_reader *reader, struct name_store *store);

/* A pointer or a scalar that no reader describes, to be part of `whole`. Never NULL. */
struct type *type_make(const struct type *whole, enum type_kind kind, struct type *target,
                       uint64_t size);
/* Reads the size and the members of the type and of all that it contains. Returns it. */
struct type *type_complete(struct type *type);
/* The same for a reader, of a part of the type that is being completed at `depth`. */
struct type *type_complete_below(struct type *part, unsigned depth);
/* The record itself, unless it is only declared and another unit defines it. */
struct type *type_definition(struct type *record);
/* A record's first template argument that is a type, or NULL. */
struct type *type_argument(struct type *record);
/* Where the source declares the record or member that has this origin, or NULL. */
const struct declaration *type_declaration(const struct type *record, void *origin);
/* What to call a complete record, whichever qualifiers and typedefs led to it; or NULL. */
const char *type_record_name(const struct type *type);
/* Without const and volatile. */
const struct type *type_unqualified(const struct type *type);
/* Of a complete type. NULL without memory. */
const struct type_layout *type_layout_of(struct type *type);
