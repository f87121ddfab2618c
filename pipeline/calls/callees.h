/* Which function an address lies in, remembered so that a branch costs no look-up. */
#pragma once

#include "pipeline/calls/tree.h"

enum code_role {
    ROLE_NAMED,
    ROLE_UNNAMED,
    ROLE_COLD_PART, /* the compiler moved it out of the function that its callee is named after */
    ROLE_STUB,      /* it only passes a call on */
    ROLE_RETURN_THUNK,
    ROLE_STACK_SWITCH, /* it returns on the stack of another coroutine */
};

struct code_spot {
    uint64_t address, first_time, last_time;
    uint64_t start, size; /* of the function; size is 0 if nothing gives its bounds */
    uint32_t pid, callee;
    uint8_t role;
    bool is_filled;
};

struct known_jump {
    uint64_t address;
    uint32_t pid;
    bool is_indirect;
};

enum {
    SPOT_SLOTS = 1 << 15,
    JUMP_SLOTS = 1021,
};

struct callees {
    struct machine *machine;
    struct table all; /* of struct callee */
    struct interned texts;
    struct buffer scratch;
    bool out_of_memory; /* then callee 0 stands in */
    struct code_spot spots[SPOT_SLOTS];
    struct known_jump jumps[JUMP_SLOTS];
};

/* NULL without memory. */
struct callees *callees_create(struct machine *machine);
void callees_destroy(struct callees *callees);

/* A pause or a gap. */
uint32_t callee_named(struct callees *callees, enum callee_kind kind, const char *name);
uint32_t callee_of_error(struct callees *callees, const struct sample *error);
/* Whether the instruction goes on at an address from a register or memory. False without code. */
bool is_indirect_jump(struct callees *callees, uint32_t pid, uint64_t time, uint64_t address);
void fill_spot(struct callees *callees, uint32_t pid, uint64_t time, uint64_t address,
               struct code_spot *spot);

static inline bool error_is_of_missing_code(const struct sample *error)
{
    const uint32_t no_code = 5; /* perf's number, which all traces use */
    return error->detail && error->detail->error_code == no_code;
}

static inline const struct callee *callee_at(const struct callees *callees, uint32_t index)
{
    return table_at(&callees->all, index);
}

/* It lasts until the next is asked for. */
static inline const struct code_spot *spot_of(struct callees *callees, uint32_t pid, uint64_t time,
                                              uint64_t address)
{
    struct code_spot *spot =
        &callees->spots[(address ^ address >> 15 ^ (uint64_t)pid * 97) % SPOT_SLOTS];
    if (UNLIKELY(spot->address != address || spot->pid != pid || time < spot->first_time ||
                 time > spot->last_time || !spot->is_filled))
        fill_spot(callees, pid, time, address, spot);
    return spot;
}

/* A function and its cold part are the same. */
static inline bool callees_are_same(const struct callees *callees, uint32_t first, uint32_t second)
{
    const struct callee *a = callee_at(callees, first), *b = callee_at(callees, second);
    return a->name == b->name && a->binary == b->binary;
}
