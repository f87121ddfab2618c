/* What can be known about a register without running the program. */
#pragma once

#include "naming/path.h"
#include "naming/registers/routine.h"

/* offset + stride * n, for an n that is not known. Arithmetic wraps. */
struct progression {
    uint64_t offset, stride;
};

/* How much a pointer's name tells the user; more is better. */
enum name_quality {
    NAME_NONE,
    NAME_LOCAL,  /* it means something only together with its function */
    NAME_STORED, /* a global, a member, a captured or a stack variable */
};

/* A value points `at` bytes into an object of `type`, or into an array of them. */
struct pointer {
    struct type *type;
    struct progression at;
    const char *name;                   /* the user's expression for the pointer */
    const struct declaration *declared; /* of the variable or member behind that name */
    enum name_quality quality;
    bool names_object; /* `name` is the object's, as for a reference */
    bool is_sequence;  /* it is the storage of a vector or a slice */
    bool is_variable;  /* the object is the whole of a global or stack variable */
    bool is_on_stack;
    struct type *holder;  /* the library's object that it was part of, such as a shared_ptr */
    const char *function; /* where the name is at home */
    const char *source;   /* where the knowledge began: "the variable s in heap()" */
    bool is_from_caller;
    int distance; /* from the instruction: more for callers, less for inlined functions */
};

enum number_kind {
    NUMBER_PENDING, /* nothing yet: it depends on itself, or the code cannot be reached */
    NUMBER_PLAIN,
    NUMBER_FRAME, /* counts from `anchor` */
};

enum {
    MAX_POINTERS = 8
};

/* Each of these is true of the same value. */
struct value {
    enum number_kind kind;
    struct progression number;
    uint64_t unknown; /* equal where n is the same; 0 if it is like no other */
    int anchor;
    struct module *module;                 /* in which the number may be an address */
    struct pointer pointers[MAX_POINTERS]; /* the nearest to the instruction come first */
    size_t count;
};

void value_set_constant(struct value *value, struct module *module, uint64_t constant);
void value_set_unknown(struct value *value, uint64_t unknown);
bool value_is_constant(const struct value *value);
void value_add_pointer(struct value *value, const struct pointer *pointer);
void value_shift(struct value *value, uint64_t offset);
void value_multiply(struct value *value, uint64_t factor);
void value_add(struct value *value, const struct value *other);
/* Keeps what is true whichever of the two it is. */
void value_merge(struct value *value, const struct value *other);

/* A pointer, resolved to a member or element. */
struct pointer_target {
    struct path path;
    bool is_element; /* of an array of the pointer's type */
};

/* False where an index leaves the member open, or the access does not suit it. */
bool pointer_target(const struct pointer *pointer, uint64_t size, struct pointer_target *target);
/* The step of the outermost record that the user declared and named, or the path's count. */
size_t target_record(const struct pointer_target *target);
/* What to call the record at that step. */
const char *target_record_name(const struct pointer_target *target, size_t step);
/* The step of the innermost closure, whose members are variables in their own right; or 0. */
size_t target_closure(const struct pointer_target *target);
/* The user's expression for the whole object: "sums[]" or "*total". NULL if there is none. */
const char *pointer_object_name(const struct pointer *pointer, const struct pointer_target *target);
/* The pointer that lies where `from` points. */
bool pointer_load(const struct pointer *from, struct pointer *loaded);
