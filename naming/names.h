/* Code and data in the programmer's own words. Unknown strings are NULL and unknown sizes 0. */
#pragma once

#include "base/vec.h"

struct code_frame {
    const char *function; /* demangled, without parameters */
    const char *file;     /* the full path */
    uint32_t line;
};

struct code_name {
    const char *binary;      /* the file name */
    const char *binary_path; /* as recorded */
    const char *symbol;      /* the function that holds the instruction, demangled */
    uint64_t symbol_offset;
    /* Where a binary has no symbol for it, in the file's own addresses: "server+0x1a48b". */
    const char *place, *function_place;
    bool is_stripped; /* its binary was found, but no debug information for that */
    SPAN(const struct code_frame) frames; /* inlined ones first; the last is `symbol` itself */
    /* The innermost frame in the user's own code rather than a library header, else the first. */
    struct code_frame own;
    const char *source; /* of `own`: "stats.c:5" */
    bool is_jit;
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
};

struct type_member {
    const char *name;
    /* NULL for what the compiler adds, such as the pointer to the virtual functions. */
    const char *declaration; /* in the program's language, without the semicolon: "long sent[4]" */
    uint64_t offset, size, alignment;
    uint8_t bit_size; /* of a bit-field */
    bool is_base_class;
};

struct type_layout {
    const char *name;        /* "struct slot"; NULL if it has none */
    const char *declared_at; /* "pool.h:12" */
    uint64_t size, alignment;
    bool is_union;
    SPAN(const struct type_member) members; /* by offset */
};

/* A run-time range of addresses. */
struct extent {
    uint64_t start, size;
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
    bool is_reference_count;
    bool is_known_by_type_only; /* as in "pthread_mutex_t in flush()" */

    /* The innermost struct or class around the field that is not a primitive. */
    const struct type_layout *owner;
    uint64_t owner_start;

    /* The innermost array around the field: one element, whose size is the stride. */
    const char *array; /* "pool.shards" */
    struct extent element;
    const char *element_type;
    /* In an array of arrays, the inner one, where it is known which. */
    struct extent row;
    const char *row_type;

    enum language language;
    const char *reached_by; /* how we know: "the variable s in heap()", "the symbol table" */
};
