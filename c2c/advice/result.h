/*
 * What to change about a finding, as plain data. The replay, the words, the proposed code and the
 * patch all derive from the edits. No edit changes the order of members.
 */
#pragma once

#include "naming/relayout.h"

enum edit_kind {
    EDIT_RECORD,   /* gaps between its members, or after the last */
    EDIT_VARIABLE, /* it starts a line */
    EDIT_ELEMENTS, /* each becomes the first of `factor` */
    EDIT_ROWS,     /* each gets `factor` more elements */
    EDIT_BLOCKS,   /* each is allocated a line longer */
    EDIT_VALUES,   /* that a pointer leads to, with no sign of what holds them */
    EDIT_LOCAL,    /* it leaves the stack, where no declaration decides its neighbours */
    EDIT_RANGES,   /* the work is dealt out differently, and the layout stays */
};

/* Why an edit is the user's to make. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_PACKED,
    OBSTACLE_FILE,
    OBSTACLE_SHARED_MEMORY,
    OBSTACLE_BIT_FIELDS,
    OBSTACLE_TRAILING_ARRAY,
};

struct edit {
    enum edit_kind kind;
    enum obstacle obstacle;
    const struct data_name *example;
    const struct code_name *code;     /* the user's, at that example */
    const struct declaration *target; /* the type, variable, array, pointer or call; or NULL */
    const struct type_layout *type;   /* the record, variable, element or row; or NULL */
    const struct type_layout *array;  /* of those elements or rows, if its length is known */
    uint32_t line_size;
    bool aligns;           /* rather than pads */
    bool can_regroup;      /* another order of members would need fewer gaps */
    SPAN(struct gap) gaps; /* in order */
    uint32_t subscripts;   /* that lead from the target to an element or a row */
    uint64_t factor;
    uint64_t old_size, new_size; /* of the array if there is one, else of the type or block */
};

/* The user's functions that led to a finding's accesses, innermost first. */
struct caller_share {
    SPAN(const char *) chain;
    double share; /* of the finding's cost */
};

struct advice {
    SPAN(const struct edit) edits;
    const struct access *worst[2]; /* the costliest conflict that no edit removes; or NULL */
    bool stalls_late;              /* its stores are paid for by the code that follows them */
    SPAN(const struct caller_share) callers; /* costliest first */
    const char *summary;                     /* at most three lines; never NULL */
    const char *notes;                       /* alternatives and cautions; or NULL */
    const char *code;                        /* the edited declarations; or NULL */
    int64_t extra_bytes;                     /* what they add to one of each, or -1 */
    double removed_share; /* of the finding's conflicts, by replaying them; or -1 */
};

/* Whether it is a change of layout that is safe to make as it stands. */
static inline bool edit_is_ready(const struct edit *edit)
{
    return !edit->obstacle && edit->kind != EDIT_VALUES && edit->kind != EDIT_LOCAL &&
           edit->kind != EDIT_RANGES;
}

static inline struct relayout edit_relayout(const struct edit *edit)
{
    return (struct relayout){edit->target,    edit->type,   {edit->gaps.items, edit->gaps.count},
                             edit->line_size, edit->aligns, edit->new_size};
}
