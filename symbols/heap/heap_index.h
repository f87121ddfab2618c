/*
 * The allocation log by address. The first question deals the entries out to regions, still
 * packed; a region is unpacked and indexed only when a question falls into it.
 */
#pragma once

#include "symbols/heap/heap.h"
#include "symbols/heap/heap_log.h"
#include "symbols/once.h"

#define HEAP_REGION_SIZE (UINT64_C(1) << 16)
/* The `content` of a layer is its stack id, perhaps with one of these. */
#define LAYER_MAPPED BIT(63)
#define LAYER_UNMAPPED HEAP_STACK_LIMIT

/* A moment at which a block began or ended at this offset in its region. */
struct heap_boundary {
    uint64_t time;
    uint16_t offset;
};

/* The blocks that start in one region and are no larger than it; or a space's larger blocks. */
struct heap_region {
    struct buffer packed; /* of each entry: time difference, offset, size or 0, and any stack id */
    uint64_t packed_time;

    struct once indexing;
    VEC(struct heap_boundary) boundaries; /* by offset, then time */
    VEC(struct range_layer) blocks;
    struct range_history history;
    struct arena arena;
};

struct heap_index {
    const struct perf_file *file;
    const struct spaces *spaces;
    bool present;
    atomic_bool out_of_memory;

    heap_questions questions; /* if there are any, other blocks are left out */
    struct once reading;
    uint64_t stopped_at;
    bool damaged;
    struct table regions, stacks;
    struct interned callers;
};

/* Stands for the region of the blocks that are larger than one, and of mappings. */
#define LARGE_BLOCKS UINT64_MAX

void heap_index_init(struct heap_index *index, const struct perf_file *file,
                     const struct spaces *spaces, struct warnings *warnings);
void heap_index_free(struct heap_index *index);
void heap_index_warn(struct heap_index *index, struct warnings *warnings);

/* Reads the log if no thread has yet. The functions below need that done. */
void heap_index_read(struct heap_index *index);
/* `number` is an address over HEAP_REGION_SIZE. NULL if nothing happened there. */
struct heap_region *heap_index_region(const struct heap_index *index, const struct space *space,
                                      uint64_t number);
void heap_index_callers(const struct heap_index *index, uint64_t stack, struct heap_block *block);
