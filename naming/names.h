/* Code and data in the programmer's own words. Unknown strings are NULL and unknown sizes 0. */
#pragma once

#include "base/vec.h"

struct code_frame {
    const char *function;     /* demangled, without parameters */
    const char *linkage_name; /* mangled; only of an inlined function, and not always */
    const char *file;         /* the full path */
    uint32_t line;
    bool is_library;   /* also a project's own inlined wrapper of an atomic */
    bool is_allocator; /* it takes a number and returns untyped memory, as xmalloc does */
};

struct code_name {
    const char *binary;      /* the file name */
    const char *binary_path; /* as recorded */
    const char *symbol;      /* the function that holds the instruction, demangled */
    uint64_t symbol_offset;
    /* Where a binary has no symbol for it, in the file's own addresses: "server+0x1a48b". */
    const char *place, *function_place;
    const char *lack;               /* a sentence on the debug information that is missing here */
    SPAN(struct code_frame) frames; /* inlined ones first; the last is `symbol` itself */
    /* The innermost frame in the user's own code rather than a library header, else the first. */
    struct code_frame own;
    const char *source; /* of `own`: "stats.c:5" */
    bool is_jit, is_kernel;
    bool is_library; /* no frame is the user's own: this is the C library, std:: or the like */
};

/* The user's own function at this place, else the symbol; or NULL. */
static inline const char *code_function(const struct code_name *code)
{
    return code->own.function ? code->own.function : code->symbol;
}

/* As code_function, but a function without a name goes by its place. */
static inline const char *code_label(const struct code_name *code)
{
    return code_function(code) ? code_function(code) : code->function_place;
}

enum object_kind {
    OBJECT_GLOBAL,
    OBJECT_HEAP,
    OBJECT_STACK,
    OBJECT_TLS,
    OBJECT_MAPPING,
};

enum language {
    LANGUAGE_UNKNOWN,
    LANGUAGE_C,
    LANGUAGE_CXX,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_FORTRAN,
    LANGUAGE_JAVA,
    LANGUAGE_PYTHON,
};

static inline bool language_can_align(enum language language)
{
    return language != LANGUAGE_GO && language != LANGUAGE_FORTRAN;
}

typedef SPAN(const char *) path_span;

enum declared_scope {
    SCOPE_LOCAL,
    SCOPE_UNIT, /* static */
    SCOPE_PROGRAM,
    SCOPE_MEMBER,
};

/* Where the source declares a variable, a member or a type, or makes a call. */
struct declaration {
    const char *name;    /* as written there: no scopes, no template arguments */
    const char *path;    /* the full one; rustc gives none for types and members */
    const char *package; /* in Go, its import path; in Fortran, the module, if any */
    uint32_t line, column;
    enum language language;
    enum declared_scope scope;
    uint64_t alignment;   /* if it states one */
    bool is_library;      /* not the user's to edit */
    bool is_before_2011;  /* its unit may be in a C or C++ that has no alignas */
    bool is_captured;     /* a lambda's or a parallel region's member, for a variable outside */
    bool is_a_use;        /* the place is only one where the name can be seen */
    const char *at;       /* "pool.h:12"; of a field in Java, its class */
    path_span unit_files; /* the user's files that went into its unit */
    path_span main_files; /* of all the user's units in the binary */
};

struct type_member {
    const char *name;
    /* NULL for what the compiler adds, such as the pointer to the virtual functions. */
    const char *declaration; /* in the program's language, without the semicolon: "long sent[4]" */
    const struct declaration *declared; /* never NULL, nor is the type */
    const struct type_layout *type;
    uint64_t offset, size, alignment;
    uint8_t bit_size; /* of a bit-field */
    bool is_base_class;
};

/* A damaged file can make a type contain itself. */
struct type_layout {
    const char *name;                   /* "struct slot"; NULL for a record that has none */
    const struct declaration *declared; /* of a record, else NULL */
    const struct type_layout *element;  /* of an array, else NULL */
    uint64_t size, alignment;
    bool is_union, is_packed, is_primitive;
    bool is_owned;      /* a record that the user declared, and no primitive */
    bool ends_in_array; /* of no or one element, so that allocations may reach past its size */
    /* The most alignment that all its objects would get if it asked: 0 unless all are variables. */
    uint64_t alignable_to;
    SPAN(const struct type_member) members; /* by offset; in Rust, as declared */
};

/* One of the things that lie around a field, each inside the one before. */
struct data_level {
    const struct type_layout *type;
    const struct type_member *member; /* what it is of the level before; NULL for an element */
    uint64_t lead;                    /* its start is that of the field, less this */
    bool is_placed;                   /* false where an unknown index leaves `lead` open */
};

/* Where a name's last subscripts without numbers start, "[][]" or "(:,:)"; or NULL. */
const char *name_last_subscripts(const char *name);
/* Whether it ends in such subscripts. */
bool name_is_of_any_element(const char *name);

/* A run-time range of addresses. */
struct extent {
    uint64_t start, size;
};

/* What a runtime keeps for itself. */
enum runtime_role {
    ROLE_NONE,
    ROLE_HEADER,
    ROLE_CARD,
    ROLE_TESTED_CARD, /* written only if it changes */
    ROLE_PROFILE,
};

struct data_name {
    /* The variable, heap block or mapping. */
    enum object_kind kind;
    const char *object;       /* a variable's name, or a mapping's path */
    const char *type;         /* of the variable; else the outermost type known to be here */
    const char *allocated_at; /* "pool.c:88" */
    const char *declared_at;  /* of a variable */
    struct extent bounds;

    /*
     * The field. Paths stop at a primitive (an atomic, a mutex, a spin lock) instead of going into
     * it, and the extent is then the primitive's.
     */
    const char *field;   /* "pool.shards[3].lock", "struct slot.count" or "table+0x40" */
    const char *pattern; /* the same in every run and for every element: "pool.shards[].lock" */
    const char *field_type;
    struct extent field_extent;
    bool is_primitive;
    bool is_lock, is_reference_count;
    bool is_known_by_type_only; /* as in "pthread_mutex_t in flush()" */

    /* The innermost struct or class around the field that is not a primitive. */
    const struct type_layout *owner;
    uint64_t owner_start;

    /* The innermost array around the field: one element, whose size is the stride. */
    const char *array; /* "pool.shards" */
    struct extent element;
    const char *element_type;

    /* From the outermost type that is known down to a scalar or a primitive. */
    SPAN(const struct data_level) levels;
    const struct declaration *variable;   /* that the first level is */
    const struct declaration *holder;     /* or the pointer or vector that leads to it */
    bool is_indexed;                      /* the holder leads to several of the first level */
    const struct declaration *allocation; /* the call behind `allocated_at` */
    bool is_in_shared_memory, is_in_file;
    bool is_on_goroutine_stack; /* which only its goroutine uses, on whichever thread */

    enum language language;
    enum runtime_role role;
    const char *lack;              /* as for code */
    const struct pointer *pointer; /* the namer's own, for namer_data_beside */
    uint64_t address;              /* where that pointer led */
    bool is_local_name;            /* as in "*p in work()" */
    const char *reached_by;        /* how we know: "the variable s in heap()", "the symbol table" */
};
