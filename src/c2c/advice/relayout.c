#include "c2c/advice/relayout.h"

struct member_pair {
    uint32_t lower, higher;
};

bool relayout_init(struct relayout *relayout, const struct data_name *example)
{
    *relayout = (struct relayout){
        .type = example->owner,
        .example = example,
        .rivals = TABLE_OF(struct member_pair, struct member_pair),
    };
    VEC_EACH (member, &example->owner->members)
        if (!VEC_PUSH(&relayout->members, (struct placed_member){.member = member}))
            return false;
    return true;
}

void relayout_free(struct relayout *relayout)
{
    table_free(&relayout->rivals);
    VEC_FREE(&relayout->members);
    VEC_FREE(&relayout->order);
}

size_t relayout_member_at(const struct relayout *relayout, uint64_t offset)
{
    for (size_t i = relayout->members.count; i-- > 0;) {
        const struct type_member *member = relayout->members.items[i].member;
        bool is_flexible = !member->size && i + 1 == relayout->members.count;
        if (member->offset <= offset && (offset - member->offset < member->size || is_flexible))
            return i;
    }
    return NO_MEMBER;
}

static struct member_pair pair_of(size_t a, size_t b)
{
    return (struct member_pair){(uint32_t)min_u64(a, b), (uint32_t)max_u64(a, b)};
}

bool relayout_separate(struct relayout *relayout, size_t first, size_t second)
{
    struct member_pair pair = pair_of(first, second);
    relayout->members.items[first].is_contended = true;
    relayout->members.items[second].is_contended = true;
    return table_insert(&relayout->rivals, &pair, NULL);
}

/* A field that is only read stays away from every written one, seen to conflict with it or not. */
static bool fits_group(const struct relayout *relayout, size_t index, uint32_t group)
{
    const struct placed_member *members = relayout->members.items;
    for (size_t other = 0; other < index; other++) {
        struct member_pair pair = pair_of(other, index);
        if (members[other].is_contended && members[other].group == group &&
            (members[other].is_written != members[index].is_written ||
             table_find(&relayout->rivals, &pair)))
            return false;
    }
    return true;
}

/* Members that were not sampled stay with the one before them, so that little has to move. */
static void choose_groups(struct relayout *relayout)
{
    uint32_t latest = 0;
    relayout->group_count = 1;
    for (size_t i = 0; i < relayout->members.count; i++) {
        struct placed_member *placed = &relayout->members.items[i];
        if (placed->is_contended && !fits_group(relayout, i, latest)) {
            latest = 0;
            while (!fits_group(relayout, i, latest))
                latest++;
        }
        relayout->group_count = (uint32_t)max_u64(relayout->group_count, latest + 1);
        placed->group = latest;
    }
    if (!relayout->members.count)
        return;
    struct placed_member *last = &relayout->members.items[relayout->members.count - 1];
    /* A flexible array has to stay at the end. */
    if (!last->member->size && last->group + 1 != relayout->group_count)
        last->group = last->is_contended ? relayout->group_count++ : relayout->group_count - 1;
}

static uint64_t place_member(struct placed_member *placed, const struct placed_member *previous,
                             uint64_t end, uint32_t line_size)
{
    const struct type_member *member = placed->member;
    uint64_t alignment = member->alignment;
    if (!alignment || (alignment & (alignment - 1)))
        alignment = 1;
    placed->starts_line = !previous || previous->group != placed->group;
    bool shares_bytes = previous && !placed->starts_line && previous + 1 == placed &&
                        member->offset - previous->member->offset < previous->member->size;
    if (shares_bytes) /* bit-fields, or members of a union */
        placed->offset = previous->offset + (member->offset - previous->member->offset);
    else
        placed->offset =
            align_up(end, placed->starts_line ? max_u64(alignment, line_size) : alignment);
    return max_u64(end, placed->offset + member->size);
}

bool relayout_arrange(struct relayout *relayout, uint32_t line_size)
{
    choose_groups(relayout);
    const struct placed_member *previous = NULL;
    uint64_t end = 0;
    for (uint32_t group = 0; group < relayout->group_count; group++) {
        for (size_t i = 0; i < relayout->members.count; i++) {
            struct placed_member *placed = &relayout->members.items[i];
            if (placed->group != group)
                continue;
            if (!VEC_PUSH(&relayout->order, i))
                return false;
            end = place_member(placed, previous, end, line_size);
            previous = placed;
        }
    }
    relayout->size =
        align_up(relayout->group_count > 1 ? end : max_u64(end, relayout->type->size), line_size);
    return true;
}

uint64_t relayout_new_offset(const struct relayout *relayout, uint64_t offset)
{
    size_t index = relayout_member_at(relayout, offset);
    if (index == NO_MEMBER)
        return offset;
    const struct placed_member *placed = &relayout->members.items[index];
    return placed->offset + (offset - placed->member->offset);
}
