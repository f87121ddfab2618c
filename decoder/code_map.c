#include "decoder/code_map.h"

#include <stdlib.h>

#include "base/vec.h"

/* What is known of each byte. A finished map keeps the first two, for four bytes in one. */
enum {
    MARK_START = 1 << 0,
    MARK_CONTINUES = 1 << 1, /* the next instruction can follow it */
    MARK_PADDING = 1 << 2,
    MARK_TARGET = 1 << 3,
};

enum {
    LONGEST_PROLOGUE = 12,
};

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
    SPAN(const struct edge) edges; /* the direct jumps, by target */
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

static bool mark_instructions(struct code_map *map, uint8_t *marks, struct arena *arena)
{
    VEC(struct edge) edges = {0};
    bool ok = true;
    struct insn_outline insn;
    for (size_t at = map->first;
         ok && insn_outline(map->arch, map->code + at, map->size - at, at, &insn);
         at += insn.length) {
        marks[at] |= MARK_START | (insn.continues ? MARK_CONTINUES : 0) |
                     (insn.is_padding ? MARK_PADDING : 0);
        if (insn.jumps && insn.target < map->size) {
            marks[insn.target] |= MARK_TARGET;
            ok = VEC_PUSH(&edges, (struct edge){(uint32_t)insn.target, (uint32_t)at});
        }
    }
    if (ok && edges.count) {
        VEC_SORT(&edges, edge_order);
        map->edges.items = arena_copy(arena, edges.items, edges.count, sizeof *edges.items);
        map->edges.count = edges.count;
        ok = map->edges.items != NULL;
    }
    VEC_FREE(&edges);
    return ok;
}

static struct code_map *make_map(enum arch arch, const uint8_t *code, size_t size, size_t first,
                                 struct arena *arena)
{
    struct code_map *map = ARENA_NEW(arena, struct code_map);
    if (!map)
        return NULL;
    *map = (struct code_map){.arch = arch,
                             .code = code,
                             .marks = arena_array(arena, size / 4 + 1, 1),
                             .size = size,
                             .first = first};
    uint8_t *marks = calloc(size + 1, 1);
    bool ok = marks && map->marks && mark_instructions(map, marks, arena);
    if (ok)
        keep_marks(map, marks);
    free(marks);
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

const struct code_map *code_map_of_function(enum arch arch, const uint8_t *code, size_t size,
                                            struct arena *arena)
{
    struct code_map *map = make_map(arch, code, size, 0, arena);
    if (map)
        map->has_frame_pointer = sets_frame_pointer(&(struct code_region){map, 0});
    return map;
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
    if (arch == ARCH_AARCH64)
        return make_map(arch, code, size, first_of_valid_words(arch, code, anchor), arena);
    /* Data may lie before the code, so a failure is tried again from closer by. */
    size_t first = anchor;
    for (size_t reach = anchor; first == anchor && reach >= INSN_MAX_LENGTH; reach /= 2)
        first = agreed_start(arch, code, anchor - reach, anchor);
    return make_map(arch, code, size, first, arena);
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

static void add_predecessor(struct predecessors *predecessors, uint64_t address)
{
    if (predecessors->count == MAX_PREDECESSORS)
        predecessors->has_others = true;
    else
        predecessors->addresses[predecessors->count++] = address;
}

static size_t first_edge_to(const struct code_map *map, size_t target)
{
    size_t low = 0, high = map->edges.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->edges.items[middle].to < target)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void code_region_predecessors(const struct code_region *region, uint64_t address,
                              struct predecessors *predecessors)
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
            add_predecessor(predecessors, region->start + before);
        predecessors->has_others = false;
    }
    for (size_t i = first_edge_to(map, at); i < map->edges.count && map->edges.items[i].to == at;
         i++) {
        add_predecessor(predecessors, region->start + map->edges.items[i].from);
        if (predecessors->count == MAX_PREDECESSORS && predecessors->has_others)
            break;
    }
    predecessors->has_others |= predecessors->count == 0;
}
