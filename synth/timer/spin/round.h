/*
 * Whether a round through idle code is a spin: it would repeat unchanged, but for its counters,
 * until memory changes. docs/waits.md lists what that takes in and leaves out.
 */
#pragma once

#include "synth/timer/spin/frozen.h"

/* A round that is being tried, from a step in the loop's own function on. */
struct round_trial {
    const struct idle_graph *graph;
    struct frozen_machine machine;
    size_t count, tick; /* the step of the graph's first node */
    struct tried_step {
        const struct idle_node *node;
        bool is_taken;
        bool varies;    /* from round to round */
        bool repeats;   /* it closes an inner loop */
        bool is_forced; /* by constants, or by an earlier branch */
        bool leaves;    /* the other way of this branch ends the spin */
        uint64_t bit;   /* of its load */
        struct frozen_effect effect;
    } steps[MOST_ROUND_STEPS];
    uint64_t shared, scanned, polled; /* loads */
    uint64_t taken; /* those whose address an atomic tries to take on the way out */
    bool pauses, is_atomic, counts, has_inner_loop;
};

bool round_is_spin(struct round_trial *trial, const struct idle_graph *graph,
                   const struct idle_round *round, enum arch arch, bool has_frame_pointer);
/* After that, runs on to the tick and once round, so that each step's effect has its terms. */
void round_follow_tick(struct round_trial *trial);

/* A branch that goes the same way in every round, and would not if memory changed. */
static inline bool step_decides(const struct round_trial *trial, const struct tried_step *step)
{
    return step->node->item.insn.flow == FLOW_CONDITIONAL && !step->varies && !step->repeats &&
           !step->is_forced && (step->effect.test.flags.loads & (trial->shared | trial->polled));
}
