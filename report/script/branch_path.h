/* The `brstackinsn` field: the instructions that ran between the branches of a branch stack. */
#pragma once

#include "synth/sample.h"

struct script;

enum step_kind {
    STEP_PLAIN,
    STEP_BRANCH,   /* one of the stack's */
    STEP_MISMATCH, /* the code does not lead to the next of those */
    STEP_ASTRAY,   /* nor, after the last, to the sample */
};

struct listed_step {
    enum step_kind kind;
    uint64_t address;
    uint8_t bytes[16];
    size_t length;
    uint64_t flags;  /* of a branch, as the stack has them */
    unsigned number; /* in its block, from 1; 0 for the oldest branch, whose block is unknown */
};

typedef void step_visitor(void *context, const struct listed_step *step);

/* Oldest first. Blocks whose code is missing are left out. */
void branch_path_walk(struct script *script, const struct sample *sample, struct words stack,
                      step_visitor *visit, void *context);
void print_branch_path(struct script *script, const struct sample *sample, struct words stack,
                       uint64_t fields);
