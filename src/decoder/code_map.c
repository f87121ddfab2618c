#include "decoder/code_map.h"

#include "base/vec.h"

/* What is known of each byte. */
enum {
    MARK_START = 1 << 0,
    MARK_CONTINUES = 1 << 1, /* the next instruction can follow it */
    MARK_PADDING = 1 << 2,
    MARK_TARGET = 1 << 3,
};

struct edge {
    uint32_t to, from;
};

struct code_map {
    enum arch arch;
    const uint8_t *code;
    uint8_t *marks;
    size_t size;
    size_t first;                  /* of the mapped instructions */
    SPAN(const struct edge) edges; /* the direct jumps, by target */
};

static int edge_order(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->to != b->to ? compare_u64(a->to, b->to) : compare_u64(a->from, b->from);
}

/* Alignment after a jump or return seems to run into the next instruction, but nothing runs it. */
static void cut_off_padding(struct code_map *map)
{
    bool is_reached = true;
    for (size_t at = map->first; at < map->size; at++) {
        uint8_t *mark = &map->marks[at];
        if (!(*mark & MARK_START))
            continue;
        if (!is_reached && (*mark & (MARK_PADDING | MARK_TARGET)) == MARK_PADDING)
            *mark &= (uint8_t)~MARK_CONTINUES;
        is_reached = *mark & MARK_CONTINUES;
    }
}

static bool mark_instructions(struct code_map *map, struct arena *arena)
{
    VEC(struct edge) edges = {0};
    bool ok = true;
    struct insn insn;
    for (size_t at = map->first;
         ok && insn_decode(map->arch, map->code + at, map->size - at, at, &insn);
         at += insn.length) {
        bool continues = insn.flow != FLOW_JUMP && insn.flow != FLOW_RETURN;
        bool jumps = insn.flow == FLOW_JUMP || insn.flow == FLOW_CONDITIONAL;
        map->marks[at] |=
            MARK_START | (continues ? MARK_CONTINUES : 0) | (insn.is_padding ? MARK_PADDING : 0);
        if (jumps && !insn.indirect && insn.target < map->size) {
            map->marks[insn.target] |= MARK_TARGET;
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

static const struct code_map *make_map(enum arch arch, const uint8_t *code, size_t size,
                                       size_t first, struct arena *arena)
{
    struct code_map *map = ARENA_NEW(arena, struct code_map);
    if (!map)
        return NULL;
    *map = (struct code_map){.arch = arch,
                             .code = arena_copy(arena, code, size, 1),
                             .marks = arena_array(arena, size, 1),
                             .size = size,
                             .first = first};
    if (!map->code || !map->marks || !mark_instructions(map, arena))
        return NULL;
    cut_off_padding(map);
    return map;
}

const struct code_map *code_map_of_function(enum arch arch, const uint8_t *code, size_t size,
                                            struct arena *arena)
{
    return make_map(arch, code, size, 0, arena);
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
        struct insn insn;
        if (readings == 1 && agreed == anchor)
            agreed = at;
        if ((readings & 1) && insn_decode(arch, code + at, anchor - at, at, &insn))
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
    return at < region->map->size && (region->map->marks[at] & MARK_START);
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
        while (!(map->marks[before] & MARK_START))
            before--;
        if (map->marks[before] & MARK_CONTINUES)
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
