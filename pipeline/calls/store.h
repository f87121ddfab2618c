/* The steps of a call tree, in compressed blocks in a temporary file. */
#pragma once

#include "pipeline/calls/callees.h"

enum {
    BLOCK_STEPS = 4096,
};

struct step_block {
    uint64_t offset; /* in the file */
    uint32_t size, count;
    uint64_t first_time;
    /* Until step_store_adopt(), what the block adds; then, what lies before it. */
    uint64_t position, calls, gaps;
    int64_t depth;
    int64_t least_depth; /* of its steps; until then, counted from the depth before it */
};

typedef VEC(struct step_block) block_list;

struct step_store *step_store_create(const struct callees *callees, struct error *error);
void step_store_destroy(struct step_store *store);

/* Inserts blocks at the index `at`. Of a step it reads neither `calls`, `gaps` nor `depth`. */
bool step_store_write(struct step_store *store, const struct call_step *steps, size_t count,
                      block_list *blocks, size_t at, struct error *error);
/* Takes over the blocks of the tree's next thread, and sets its counts. False without memory. */
bool step_store_adopt(struct step_store *store, block_list *blocks, struct traced_thread *thread);

const block_list *step_store_blocks(const struct step_store *store, size_t thread);
/* The steps last until the next are read. */
const struct call_step *step_store_read(struct step_store *store, const struct step_block *block);
bool step_store_check(const struct step_store *store, struct error *error);
