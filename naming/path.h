/* From an offset in a type to the member or element that lies there. */
#pragma once

#include "base/limits.h"
#include "naming/types.h"

/* The first step is the whole type; each later one is a member or element of the one before. */
struct path_step {
    struct type *type;
    const struct member *member; /* NULL for an element */
    uint64_t start, size;        /* within the whole type */
    uint64_t index;              /* of an element */
};

struct path {
    struct path_step steps[LIMIT_TYPE_DEPTH];
    size_t count;
    uint64_t offset, size; /* what was asked for; the size may be 0 */
    bool in_padding;       /* of the last step */
    bool is_ambiguous;     /* another member of a union fits as well */
    size_t union_step;     /* the first such union */
    /* Steps up to this one are elements whose index is not known, or lead to one. 0 if none. */
    size_t unknown_until;
};

/* Whether the type ends in an array without a length, and so reaches past its size. */
bool is_open_ended(const struct type *type);
/* Goes down to a scalar. False if the offset lies outside the type. */
bool path_find(struct type *type, uint64_t offset, uint64_t size, struct path *path);
/* Whether an access of the size asked for suits what lies there, or rather points to a cast. */
bool path_fits(const struct path *path);
/* The last step that the user would name: not the inside of a primitive or of a library's type. */
size_t path_last_named(const struct path *path);
/* Appends ".shards[3].lock" for the steps after `first`. */
void path_append(const struct path *path, size_t first, bool with_indexes, struct buffer *out);
/* Appends what stands for any element of a `holder` in a language: "[]" or "(:,:)". */
void path_append_any_element(enum language language, const struct type *holder, struct buffer *out);
/* Whether a step is a record that the user declared, and no primitive. */
bool path_is_user_record(const struct path_step *step);

/*
 * Fills in the field, the owner, the array and the levels. `root` is what to call step `first`, and
 * `address` is where the offset that was asked for lies at run time.
 */
void path_describe(const struct path *path, size_t first, const char *root, uint64_t address,
                   struct data_name *name);
