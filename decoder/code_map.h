/*
 * Where the instructions of a stretch of code begin, and what can run just before each. x86 code
 * cannot be read backwards, so this is how the instruction before a sampled address is found.
 * A map holds offsets, and serves wherever its code is loaded.
 */
#pragma once

#include "base/arena.h"
#include "decoder/insn.h"

struct binary;
struct code_map;

/* The code must outlive its map. These return NULL only without memory. */
const struct code_map *code_map_of_function(enum arch arch, const uint8_t *code, size_t size,
                                            struct arena *arena);
/* As above, with the ways in that only the binary shows: jump tables, and the code just before. */
const struct code_map *code_map_in_binary(struct binary *binary, enum arch arch, uint64_t start,
                                          size_t size, struct arena *arena);
/*
 * For code whose start is not known, with an instruction at `anchor`. What comes before that is
 * mapped only from where every way of decoding it agrees.
 */
const struct code_map *code_map_around(enum arch arch, const uint8_t *code, size_t size,
                                       size_t anchor, struct arena *arena);
/* Whether it is a function that points BP or X29 at its frame. */
bool code_map_has_frame_pointer(const struct code_map *map);
size_t code_map_bytes(const struct code_map *map);

/* A map at its run-time address. */
struct code_region {
    const struct code_map *map;
    uint64_t start;
};

/* False unless a mapped instruction begins at `address`. */
bool code_region_has(const struct code_region *region, uint64_t address);
bool code_region_decode(const struct code_region *region, uint64_t address, struct insn *insn);

enum {
    MAX_PREDECESSORS = 6,
};

struct predecessors {
    uint64_t addresses[MAX_PREDECESSORS]; /* a call stands for the return from it */
    size_t count;
    bool has_others;   /* it is an entry, follows no known instruction, or has too many */
    bool has_outsider; /* one of the others is a jump from another function */
};

void code_region_predecessors(const struct code_region *region, uint64_t address,
                              struct predecessors *predecessors);
/* Lists those that remain after the first `skipped`, which were too many for one list. */
void code_region_more_predecessors(const struct code_region *region, uint64_t address,
                                   size_t skipped, struct predecessors *predecessors);
