/* A record with gaps between its members: where they can go, its new size, and how it is written.
 */
#pragma once

#include "base/buffer.h"
#include "naming/names.h"

#define NO_MEMBER SIZE_MAX
#define GAP_COMMENT "/* against false sharing */"

struct gap {
    size_t before;  /* a member's index; the count of members for the end */
    size_t after;   /* the member that it keeps away */
    uint64_t bytes; /* of padding, unless the edit aligns */
};

/* A record's gaps; or, without any, the new size of the array that `target` declares. */
struct relayout {
    const struct declaration *target;
    const struct type_layout *type;
    SPAN(const struct gap) gaps;
    uint32_t line_size;
    bool aligns; /* every gap ends at a line, and the record is aligned to one */
    uint64_t new_size;
};

/* Each compilation unit has its own copy of a type. */
bool is_same_type(const struct type_layout *a, const struct type_layout *b);
bool can_take_gaps(const struct type_layout *type);
/* Whether its members alone give its layout: no bit-fields, bases, or padding that DWARF omits. */
bool is_plain_record(const struct type_layout *record);
/* The members that bytes of a record touch, or NO_MEMBER for the first. */
void members_at(const struct type_layout *record, uint64_t start, uint64_t end, size_t *first,
                size_t *last);
/* Whether a member or base class of the type `part` starts at the offset, at any depth. */
bool layout_holds(const struct type_layout *whole, uint64_t offset, const struct type_layout *part);
/* Widens offsets into the member `index` to the whole of their field, or of the array around it. */
void widen_to_field(const struct type_layout *record, size_t index, uint64_t *start, uint64_t *end);
/* The index of the last member up to `last` that a gap can go before, or else `first`. */
size_t last_cut(const struct type_layout *record, size_t first, size_t last);
/* What the compiler will give as its size, after all the changes. */
uint64_t size_after(const struct type_layout *type, const struct relayout *changes, size_t count);

/* What stands around the number, in a declaration that asks for an alignment. */
struct alignment_words {
    const char *before, *after;
};

struct alignment_words alignment_spelling(const struct declaration *declared);
/* Appends the unnamed bit-fields of a gap in C or C++, with `line_break` between their lines. */
void spell_gap(const struct relayout *change, const struct gap *gap, const char *line_break,
               struct buffer *out);
/* Fortran's padding needs a name, which in a common block is seen by all the code around. */
void spell_fortran_gap_name(const struct type_layout *record, const struct gap *gap,
                            struct buffer *out);
/* Appends a type or a declaration without the modules that the debug information adds. */
void fortran_append_source(struct buffer *code, const char *text);
/* Appends the record's declaration, with only its data members. */
void spell_relayout(const struct relayout *change, struct buffer *code);
