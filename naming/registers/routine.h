/* One function as it was compiled: its instructions, and where it keeps its variables. */
#pragma once

#include "decoder/code_map.h"
#include "naming/module.h"

/* Frame addresses count from the canonical frame address, or else from a register's DWARF number.
 */
enum {
    ANCHOR_CFA = -1
};

enum place_kind {
    PLACE_VALUE,    /* the variable is base + offset */
    PLACE_MEMORY,   /* it lies at base + offset */
    PLACE_INDIRECT, /* its address lies at base + offset */
};

/* Where a variable, or the piece of it from `piece_offset` on, is for a stretch of code. */
struct variable_place {
    uint64_t start, end;
    enum place_kind kind;
    int base; /* a DWARF register number, or ANCHOR_CFA */
    int64_t offset;
    uint64_t piece_offset, piece_size; /* the size is 0 for the whole variable */
    Dwarf_Die variable, function;      /* the function may be an inlined one */
    unsigned inlining;                 /* how deep */
};

struct routine {
    struct module *module;
    enum arch arch;
    uint64_t start, end;
    struct code_region code;
    SPAN(uint64_t) switches; /* its indirect jumps */
    const char *symbol;      /* as stored, or NULL */
    bool is_fragment; /* the cold part of a function, which is jumped to rather than called */
    bool has_debug_info;
    Dwarf_Die die;
    enum language language;
    SPAN(struct variable_place) places;
};

/* NULL where there is no code that can be decoded. */
struct routine *routine_at(struct module *module, uint64_t pc);

/* The start of the instruction that has a byte at `address`. */
uint64_t routine_instruction_at(const struct routine *routine, uint64_t address);

struct frame_address {
    int anchor;
    int64_t offset;
};

/* Whether the DWARF register `base` points into the stack frame at `pc`, and where. */
bool routine_frame_address(const struct routine *routine, uint64_t pc, int base,
                           struct frame_address *address);
