/*
 * Follows a thread's registers and private stack slots along a trace that records only control
 * flow. It is fed every executed instruction in order, and gives each address as a term.
 */
#pragma once

#include "decoder/frame_use.h"
#include "decoder/unknowns.h"

enum {
    TRACKED_CALLS = 64,
    TRACKED_SLOTS = 256,
    TRACKED_SLOT_FACTS = 16,
    TRACKED_FACTS = REGISTER_COUNT + 1 + TRACKED_SLOT_FACTS,
    /* The most that one call of a function here adds to the unknowns. */
    TRACKER_NEW_UNKNOWNS = 2 * (TRACKED_SLOTS + 2 * TRACKED_FACTS),
};

/* What a register, or with `size` a slot, holds. */
struct tracked_fact {
    struct term value, address;
    uint8_t reg, size;
};

struct tracked_facts {
    unsigned count;
    struct tracked_fact items[TRACKED_FACTS];
};

struct tracked_slot {
    struct term address, value;
    uint64_t call; /* whose frame it is in */
    uint8_t size;  /* 4 or 8; 0 if it is empty */
};

struct address_tracker {
    struct unknowns *unknowns;
    enum arch arch;
    struct term operands[OPERAND_COUNT + 1]; /* the last stands for NO_OPERAND */
    struct tracked_slot slots[TRACKED_SLOTS];
    /*
     * Calls are numbered as they are made, and all that were open at the start count as the first.
     * The callers of the present one are in a ring.
     */
    uint64_t call, first_call, last_call, callers[TRACKED_CALLS];
    unsigned next_caller, depth;
    /* How things stood at the start, as far as that has been read. */
    struct tracked_facts at_start;
    bool has_lost_first_frame; /* so a slot that is not in the table may have been written */
};

/* Most instructions do one simple thing, which is several times quicker to follow. */
enum tracked_form {
    FORM_ANY,
    FORM_OFFSET,  /* a register becomes one plus a number */
    FORM_COMPUTE, /* a register becomes anything else that needs no memory */
    FORM_READ,    /* memory is read, and nothing changes */
    FORM_LOAD,    /* a register becomes a whole word of memory */
};

struct tracked_insn {
    uint8_t form;                      /* enum tracked_form */
    uint8_t places[INSN_MAX_ACCESSES]; /* enum access_place */
    struct insn insn;
};

/* Fills in the rest from `insn`, which is in a function with that frame. */
void tracked_insn_prepare(struct tracked_insn *step, const struct frame_use *use);

/* Set `unknowns` and `arch`, and zero the rest, first. Again wherever instructions were missed. */
void address_tracker_start(struct address_tracker *tracker);
void address_tracker_step(struct address_tracker *tracker, const struct tracked_insn *step,
                          uint64_t time, struct term addresses[INSN_MAX_ACCESSES]);

/* A bit for each operand that it follows: the general registers and the thread's base. */
uint64_t address_tracker_operands(enum arch arch);
/* The registers, and the innermost frames. */
void address_tracker_describe(const struct address_tracker *tracker, struct tracked_facts *facts);
/* Takes in a fact whose terms are constants. Registers must come before slots. */
void address_tracker_learn(struct address_tracker *tracker, const struct tracked_fact *fact);
/* Takes the slots that are not known from a copy of the stack, but for words equal to `absent`. */
void address_tracker_read_stack(struct address_tracker *tracker, uint64_t address,
                                const uint8_t *bytes, size_t size, uint64_t absent);
/* Turns the terms whose values have been found into constants. */
void address_tracker_settle(struct address_tracker *tracker);
/* Likewise, and then clears the unknowns of all that it does not hold. */
void address_tracker_compact(struct address_tracker *tracker);
