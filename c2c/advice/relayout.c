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
        if (member->offset > offset || (offset - member->offset >= member->size && !is_flexible))
            continue;
        /* The bit-fields of one byte move together, behind the first. */
        const struct type_member *before = i ? relayout->members.items[i - 1].member : NULL;
        if (!before || !before->bit_size || offset - before->offset >= before->size)
            return i;
    }
    return NO_MEMBER;
}

void relayout_watch(struct relayout *relayout, int64_t start, uint32_t size)
{
    VEC_EACH (placed, &relayout->members) {
        int64_t offset = (int64_t)placed->member->offset;
        int64_t end = offset + (int64_t)max_u64(placed->member->size, 1);
        placed->was_watched |= offset - size < start && end > start;
    }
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

/* Rust orders fields as it likes, so each written one is wrapped to fill a line. */
static void choose_rust_groups(struct relayout *relayout)
{
    bool has_others = false;
    VEC_EACH (placed, &relayout->members)
        has_others |= !placed->is_written;
    relayout->group_count = has_others;
    VEC_EACH (placed, &relayout->members)
        placed->group = placed->is_written ? relayout->group_count++ : 0;
    relayout->group_count = (uint32_t)max_u64(relayout->group_count, 1);
}

/* The ends of the latest members of each sort in the new layout; 0 before the first. */
struct neighbourhood {
    uint64_t end, written_end, unwatched_end;
};

/* A member from a quiet line may well be busy: beside a written one, it would be the next finding.
 */
static bool would_disturb(const struct placed_member *placed, const struct neighbourhood *before,
                          uint32_t line_size)
{
    uint64_t other_end = placed->is_written     ? before->unwatched_end
                         : !placed->was_watched ? before->written_end
                                                : 0;
    return align_up(other_end, line_size) > before->end;
}

static uint64_t place_member(struct placed_member *placed, const struct placed_member *previous,
                             uint64_t end, uint32_t line_size)
{
    const struct type_member *member = placed->member;
    uint64_t alignment = member->alignment;
    if (!alignment || (alignment & (alignment - 1)))
        alignment = 1;
    placed->starts_line |= !previous || previous->group != placed->group;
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
    bool is_rust = relayout->example->language == LANGUAGE_RUST;
    if (is_rust)
        choose_rust_groups(relayout);
    else
        choose_groups(relayout);
    const struct placed_member *previous = NULL;
    struct neighbourhood before = {0};
    for (uint32_t group = 0; group < relayout->group_count; group++) {
        for (size_t i = 0; i < relayout->members.count; i++) {
            struct placed_member *placed = &relayout->members.items[i];
            if (placed->group != group)
                continue;
            if (!VEC_PUSH(&relayout->order, i))
                return false;
            placed->starts_line = !is_rust && would_disturb(placed, &before, line_size);
            relayout->spares_unwatched |=
                placed->starts_line && previous && previous->group == group;
            before.end = place_member(placed, previous, before.end, line_size);
            if (placed->is_written)
                before.written_end = before.end;
            else if (!placed->was_watched)
                before.unwatched_end = before.end;
            relayout->is_reordered |= !is_rust && previous && previous > placed;
            previous = placed;
        }
    }
    uint64_t least = relayout->group_count > 1 ? 0 : relayout->type->size;
    relayout->size = align_up(max_u64(before.end, least), line_size);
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
