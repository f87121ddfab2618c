#include "decoder/code_map.h"

#include <stdlib.h>

#include "base/search.h"
#include "base/vec.h"
#include "decoder/jump_tables.h"

/* What is known of each byte. A finished map keeps the first two, for four bytes in one. */
enum {
    MARK_START = 1 << 0,
    MARK_CONTINUES = 1 << 1, /* the next instruction can follow it */
    MARK_PADDING = 1 << 2,
    MARK_TARGET = 1 << 3,
};

enum {
    LONGEST_PROLOGUE = 12,
    /* In assembly, several entries often come just before a body that they share. */
    FARTHEST_ENTRY = 192,
};

#define FROM_OUTSIDE UINT32_MAX

struct edge {
    uint32_t to, from;
};

struct code_map {
    enum arch arch;
    const uint8_t *code;
    uint8_t *marks;
    size_t size;
    size_t first; /* of the mapped instructions */
    bool has_frame_pointer;
    SPAN(const struct edge) edges; /* the jumps, by target */
};

static int edge_order(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->to != b->to ? compare_u64(a->to, b->to) : compare_u64(a->from, b->from);
}

static unsigned marks_at(const struct code_map *map, size_t at)
{
    return map->marks[at / 4] >> 2 * (at % 4) & (MARK_START | MARK_CONTINUES);
}

/* Alignment after a jump or return seems to run into the next instruction, but nothing runs it. */
static void keep_marks(struct code_map *map, const uint8_t *marks)
{
    bool is_reached = true;
    for (size_t at = map->first; at < map->size; at++) {
        if (!(marks[at] & MARK_START))
            continue;
        bool is_dead = !is_reached && (marks[at] & (MARK_PADDING | MARK_TARGET)) == MARK_PADDING;
        is_reached = !is_dead && (marks[at] & MARK_CONTINUES);
        map->marks[at / 4] |=
            (uint8_t)((MARK_START | (is_reached ? MARK_CONTINUES : 0)) << 2 * (at % 4));
    }
}

struct map_draft {
    struct code_map *map;
    struct binary *binary; /* may be NULL */
    uint64_t start;        /* in the binary */
    uint8_t *marks;
    VEC(struct edge) edges;
    bool failed;
};

static void add_edge(struct map_draft *draft, uint64_t to, uint64_t from)
{
    draft->marks[to] |= MARK_TARGET;
    draft->failed |= !VEC_PUSH(&draft->edges, (struct edge){(uint32_t)to, (uint32_t)from});
}

static bool take_jump(void *context, uint64_t from, uint64_t to)
{
    struct map_draft *draft = context;
    to -= draft->start;
    if (to >= draft->map->size || !(draft->marks[to] & MARK_START))
        return false;
    add_edge(draft, to, from < draft->start ? FROM_OUTSIDE : from - draft->start);
    return true;
}

/* A reading that starts within an instruction soon falls into step. */
static void add_entries(struct map_draft *draft)
{
    uint64_t first = draft->start - FARTHEST_ENTRY;
    size_t size;
    const uint8_t *code = binary_bytes(draft->binary, first, &size);
    enum arch arch = draft->map->arch;
    struct insn_outline insn;
    for (size_t at = 0; code && size >= FARTHEST_ENTRY && at < FARTHEST_ENTRY; at += insn.length) {
        if (!insn_outline(arch, code + at, FARTHEST_ENTRY - at, first + at, &insn))
            insn = (struct insn_outline){.length = arch == ARCH_AARCH64 ? 4 : 1};
        if (insn.jumps && insn.target != draft->start)
            take_jump(draft, first + at, insn.target);
    }
}

static void mark_instructions(struct map_draft *draft)
{
    const struct code_map *map = draft->map;
    size_t last_switch = SIZE_MAX;
    struct insn_outline insn;
    for (size_t at = map->first; insn_outline(map->arch, map->code + at, map->size - at, at, &insn);
         at += insn.length) {
        draft->marks[at] |= MARK_START | (insn.continues ? MARK_CONTINUES : 0) |
                            (insn.is_padding ? MARK_PADDING : 0);
        if (insn.jumps && insn.target < map->size)
            add_edge(draft, insn.target, at);
        last_switch = insn.may_use_table ? at : last_switch;
    }
    if (draft->binary)
        add_entries(draft);
    if (draft->binary && last_switch != SIZE_MAX)
        find_table_jumps(draft->binary, map->arch, draft->start, draft->start + last_switch,
                         take_jump, draft);
}

static bool keep_edges(struct map_draft *draft, struct arena *arena)
{
    struct edge *edges = draft->edges.items;
    size_t count = 0;
    VEC_SORT(&draft->edges, edge_order);
    VEC_EACH (edge, &draft->edges)
        if (!count || edge_order(edge, &edges[count - 1]) != 0)
            edges[count++] = *edge;
    draft->map->edges.count = count;
    return !count || (draft->map->edges.items = arena_copy(arena, edges, count, sizeof *edges));
}

static struct code_map *make_map(struct code_map wanted, struct binary *binary, uint64_t start,
                                 struct arena *arena)
{
    struct code_map *map = arena_copy(arena, &wanted, 1, sizeof wanted);
    struct map_draft draft = {
        .map = map, .binary = binary, .start = start, .marks = calloc(wanted.size + 1, 1)};
    bool ok = map && draft.marks && (map->marks = arena_array(arena, map->size / 4 + 1, 1));
    if (ok) {
        mark_instructions(&draft);
        keep_marks(map, draft.marks);
        ok = !draft.failed && keep_edges(&draft, arena);
    }
    VEC_FREE(&draft.edges);
    free(draft.marks);
    return ok ? map : NULL;
}

static bool sets_frame_pointer(const struct code_region *function)
{
    enum arch arch = function->map->arch;
    uint64_t ip = function->start;
    struct insn insn;
    for (int i = 0; i < LONGEST_PROLOGUE && code_region_decode(function, ip, &insn); i++) {
        const struct operation *value = insn_assigned(&insn, insn_frame_register(arch));
        if (insn.written & BIT(insn_frame_register(arch)))
            return value && value->kind == OP_SUM &&
                   (value->a == insn_stack_register(arch) ||
                    (arch == ARCH_I386 && value->b == X86_SP));
        ip += insn.length;
    }
    return false;
}

static const struct code_map *with_frame_pointer(struct code_map *map)
{
    if (map)
        map->has_frame_pointer = sets_frame_pointer(&(struct code_region){map, 0});
    return map;
}

const struct code_map *code_map_of_function(enum arch arch, const uint8_t *code, size_t size,
                                            struct arena *arena)
{
    struct code_map wanted = {.arch = arch, .code = code, .size = size};
    return with_frame_pointer(make_map(wanted, NULL, 0, arena));
}

const struct code_map *code_map_in_binary(struct binary *binary, enum arch arch, uint64_t start,
                                          size_t size, struct arena *arena)
{
    struct code_map wanted = {.arch = arch};
    wanted.code = binary_bytes(binary, start, &wanted.size);
    wanted.size = wanted.code ? min_u64(wanted.size, size) : 0;
    return with_frame_pointer(make_map(wanted, binary, start, arena));
}

bool code_map_has_frame_pointer(const struct code_map *map)
{
    return map->has_frame_pointer;
}

size_t code_map_bytes(const struct code_map *map)
{
    return sizeof *map + map->size / 4 + map->edges.count * sizeof(struct edge);
}

/*
 * One of any INSN_MAX_LENGTH bytes in a row starts an instruction. Decodes from each of them side
 * by side, and returns where the readings that stay valid have become one; else `anchor`.
 */
static size_t agreed_start(enum arch arch, const uint8_t *code, size_t from, size_t anchor)
{
    uint32_t readings = (1u << INSN_MAX_LENGTH) - 1; /* bit i: one continues at `at` + i */
    size_t agreed = anchor;
    for (size_t at = from; at < anchor && readings; at++, readings >>= 1) {
        struct insn_outline insn;
        if (readings == 1 && agreed == anchor)
            agreed = at;
        if ((readings & 1) && insn_outline(arch, code + at, anchor - at, at, &insn))
            readings |= 1u << insn.length;
    }
    return (readings & 1) && anchor - from >= INSN_MAX_LENGTH ? agreed : anchor;
}

static size_t first_of_valid_words(enum arch arch, const uint8_t *code, size_t anchor)
{
    struct insn insn;
    while (anchor >= 4 && insn_decode(arch, code + anchor - 4, 4, 0, &insn))
        anchor -= 4;
    return anchor;
}

const struct code_map *code_map_around(enum arch arch, const uint8_t *code, size_t size,
                                       size_t anchor, struct arena *arena)
{
    size_t first = arch == ARCH_AARCH64 ? first_of_valid_words(arch, code, anchor) : anchor;
    /* Data may lie before the code, so a failure is tried again from closer by. */
    for (size_t reach = anchor; arch != ARCH_AARCH64 && first == anchor && reach >= INSN_MAX_LENGTH;
         reach /= 2)
        first = agreed_start(arch, code, anchor - reach, anchor);
    struct code_map wanted = {.arch = arch, .code = code, .size = size, .first = first};
    return make_map(wanted, NULL, 0, arena);
}

bool code_region_has(const struct code_region *region, uint64_t address)
{
    uint64_t at = address - region->start;
    return at < region->map->size && (marks_at(region->map, at) & MARK_START);
}

bool code_region_decode(const struct code_region *region, uint64_t address, struct insn *insn)
{
    const struct code_map *map = region->map;
    uint64_t at = address - region->start;
    return code_region_has(region, address) &&
           insn_decode(map->arch, map->code + at, map->size - at, address, insn);
}

static void add_predecessor(struct predecessors *predecessors, uint64_t address, size_t *skipped)
{
    if (*skipped)
        --*skipped;
    else if (predecessors->count == MAX_PREDECESSORS)
        predecessors->has_others = true;
    else
        predecessors->addresses[predecessors->count++] = address;
}

static size_t first_edge_to(const struct code_map *map, size_t target)
{
    size_t low = 0;
    SEARCH_PAST(low, map->edges.count, map->edges.items[low].to < target);
    return low;
}

void code_region_predecessors(const struct code_region *region, uint64_t address,
                              struct predecessors *predecessors)
{
    code_region_more_predecessors(region, address, 0, predecessors);
}

void code_region_more_predecessors(const struct code_region *region, uint64_t address,
                                   size_t skipped, struct predecessors *predecessors)
{
    const struct code_map *map = region->map;
    *predecessors = (struct predecessors){.has_others = true};
    if (!code_region_has(region, address))
        return;
    size_t at = address - region->start;
    if (at > map->first) {
        size_t before = at - 1;
        while (!(marks_at(map, before) & MARK_START))
            before--;
        if (marks_at(map, before) & MARK_CONTINUES)
            add_predecessor(predecessors, region->start + before, &skipped);
        predecessors->has_others = false;
    }
    for (size_t i = first_edge_to(map, at); i < map->edges.count && map->edges.items[i].to == at;
         i++) {
        if (map->edges.items[i].from == FROM_OUTSIDE)
            predecessors->has_others = predecessors->has_outsider = true;
        else
            add_predecessor(predecessors, region->start + map->edges.items[i].from, &skipped);
        if (predecessors->count == MAX_PREDECESSORS && predecessors->has_others)
            break;
    }
    predecessors->has_others |= predecessors->count == 0;
}
