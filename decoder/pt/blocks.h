/* A cache of x86 basic blocks, decoded from a recorded machine's code as it was at the time. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "symbols/machine.h"

/* What the last instruction of a block is. */
enum ipt_exit {
    IPT_EXIT_NONE, /* no branch: the block was cut for its length, or at the end of the code */
    IPT_EXIT_PTWRITE,
    IPT_EXIT_MOVE_TO_CR3,
    IPT_EXIT_CONDITIONAL,
    IPT_EXIT_JUMP,
    IPT_EXIT_CALL,
    IPT_EXIT_RETURN,
    IPT_EXIT_INDIRECT_JUMP, /* this and those below always need a TIP */
    IPT_EXIT_INDIRECT_CALL,
    IPT_EXIT_SYSCALL, /* this and those below are far branches */
    IPT_EXIT_FAR_CALL,
    IPT_EXIT_FAR_RETURN,
    IPT_EXIT_SYSRET,
    IPT_EXIT_INTERRUPT,
    IPT_EXIT_IRET,
    IPT_EXIT_VM_ENTRY,
};

enum {
    IPT_BLOCK_INSTRUCTIONS = 43,
    IPT_RECENT_BLOCKS = 1 << 17,
};

struct ipt_block {
    uint64_t start;
    uint64_t epoch;                  /* the cache's, when the block was last known to hold */
    uint64_t target;                 /* of a direct branch */
    struct ipt_block *successors[2]; /* guesses: after it, and where its branch went */
    uint8_t size;
    uint8_t count;   /* of instructions; 0 where there is no code to be had */
    uint8_t exit;    /* enum ipt_exit */
    bool is_invalid; /* with no instructions: there are bytes, but they are not code */
    uint8_t lengths[IPT_BLOCK_INSTRUCTIONS];
    uint8_t code[];
};

static inline uint64_t ipt_block_end(const struct ipt_block *block)
{
    return block->start + block->size;
}

static inline bool ipt_needs_packet(const struct ipt_block *block)
{
    return block->exit == IPT_EXIT_CONDITIONAL || block->exit >= IPT_EXIT_RETURN;
}

/* A call to the next instruction only fetches its address, and the CPU does not note it. */
static inline bool ipt_is_noted_call(const struct ipt_block *block)
{
    return block->exit == IPT_EXIT_INDIRECT_CALL ||
           (block->exit == IPT_EXIT_CALL && block->target != ipt_block_end(block));
}

struct ipt_blocks {
    struct machine *machine;
    uint32_t pid;
    uint8_t mode; /* the width bits of MODE.Exec */
    uint64_t time;
    uint64_t epoch;                 /* changes with anything that a lookup depends on */
    uint64_t first_time, last_time; /* in which all blocks of this epoch hold */
    uint64_t generation;            /* changes when all blocks are freed */
    struct memory_span span; /* of the last code found in this epoch; without a mapping if none */
    struct arena arena;
    struct table by_place;
    struct ipt_block *recent[IPT_RECENT_BLOCKS];
};

struct ipt_blocks *ipt_blocks_create(struct machine *machine);
void ipt_blocks_destroy(struct ipt_blocks *blocks);

/* Whose code the next lookups are about. Time 0 means "not recorded". */
void ipt_blocks_set_task(struct ipt_blocks *blocks, uint32_t pid, uint64_t time);
void ipt_blocks_set_mode(struct ipt_blocks *blocks, uint8_t mode);

struct ipt_block *ipt_blocks_load(struct ipt_blocks *blocks, uint64_t ip);

static inline size_t ipt_recent_slot(uint64_t ip)
{
    return (ip ^ (ip >> 17)) % IPT_RECENT_BLOCKS;
}

/* The block that starts at `ip`, valid until the next lookup. NULL without memory. */
static inline struct ipt_block *ipt_blocks_at(struct ipt_blocks *blocks, uint64_t ip)
{
    struct ipt_block *block = blocks->recent[ipt_recent_slot(ip)];
    if (LIKELY(block && block->start == ip && block->epoch == blocks->epoch))
        return block;
    return ipt_blocks_load(blocks, ip);
}

/* The same for a block that runs after another, with one miss of the CPU's cache less. */
static inline struct ipt_block *ipt_blocks_after(struct ipt_blocks *blocks,
                                                 struct ipt_block *before, uint64_t ip)
{
    struct ipt_block **guess = &before->successors[ip != ipt_block_end(before)];
    if (LIKELY(*guess && (*guess)->start == ip && (*guess)->epoch == blocks->epoch))
        return *guess;
    uint64_t generation = blocks->generation;
    struct ipt_block *block = ipt_blocks_at(blocks, ip);
    if (generation == blocks->generation)
        *guess = block;
    return block;
}
