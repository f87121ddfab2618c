/* The spins that one address can be part of, worked out once, with what tells them from a tick. */
#pragma once

#include "synth/sample.h"
#include "synth/timer/plan.h"
#include "synth/timer/spin/round.h"

enum {
    MOST_SPIN_CHECKS = 12,
};

struct spin {
    /* Its accesses are what it polls, and its approach the instructions at the ways in and out. */
    struct route route;
    struct spin_mark mark;
    uint8_t branch_of_check[MOST_SPIN_CHECKS]; /* a bit */
    /* The branches whose checks show that it will go round, or that it has just done so. */
    uint8_t proof, trace;
    bool is_provable;
    bool follows_load; /* or a call, outside the loop, which may be what the tick waited for */
    bool follows_poll; /* or any other load of the loop that can miss */
};

struct spin_site {
    SPAN(const struct spin) spins;
    uint64_t function; /* of their loops */
    bool is_in_helper; /* it has none, but a caller's loop may spin through it */
    /* Of a helper: how far up the stack its return address is, and its caller's stack pointer. */
    bool keeps_link; /* that address is still in AArch64's link register */
    uint64_t link_offset, frame_size;
};

/* Fails only without memory. */
bool spin_site_make(const struct spin_place *place, struct arena *arena, size_t *bytes,
                    struct spin_site *site);
