/* A new layout for one struct: its members in groups, each group starting a line of its own. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "naming/names.h"

#define NO_MEMBER SIZE_MAX

struct placed_member {
    const struct type_member *member;
    bool is_contended, is_written;
    bool was_watched; /* it lay on a contended line, so its use is known */
    uint32_t group;
    bool starts_line;
    uint64_t offset; /* in the new layout */
};

struct relayout {
    const struct type_layout *type;
    const struct data_name *example;
    bool has_rival_instances;          /* neighbouring objects of the type conflict */
    struct table rivals;               /* pairs of members that conflict within one object */
    VEC(struct placed_member) members; /* in the old order */
    VEC(size_t) order;                 /* the new one */
    uint32_t group_count;
    bool is_reordered;
    bool spares_unwatched; /* a line starts only to keep members from other lines away */
    uint64_t size;
};

/* False without memory; free it either way. */
bool relayout_init(struct relayout *relayout, const struct data_name *example);
void relayout_free(struct relayout *relayout);

/* The member at an offset of the old layout, or NO_MEMBER. */
size_t relayout_member_at(const struct relayout *relayout, uint64_t offset);
bool relayout_separate(struct relayout *relayout, size_t first, size_t second);
/* Notes that these bytes of the old layout, from `start` (may be negative), were on a contended
 * line. */
void relayout_watch(struct relayout *relayout, int64_t start, uint32_t size);
/* Chooses the groups, the order and the offsets. */
bool relayout_arrange(struct relayout *relayout, uint32_t line_size);
uint64_t relayout_new_offset(const struct relayout *relayout, uint64_t offset);
