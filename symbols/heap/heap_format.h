/*
 * The allocation log. The tracker writes it to a file of equal slots: the first holds a
 * heap_log_control, and each of the others a chunk. PART_HEAP is the control's `stopped_at`
 * followed by chunks, each cut to its length. All of it is little-endian.
 *
 * A chunk is a heap_chunk and then entries of LEB128 numbers. The first number of an entry holds
 * its heap_entry in the low bits and, above them, the nanoseconds since the entry before. An
 * address is the difference from the one before, with its sign in the lowest bit.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define HEAP_LOG_VARIABLE "AUXC2C_HEAP_LOG"
#define HEAP_LOG_NAME "auxc2c-heap.log"

enum {
    HEAP_LOG_VERSION = 1,
    HEAP_SMALLEST_SLOT = 32768,
    HEAP_ENTRY_BITS = 3,
    HEAP_MOST_CALLERS = 24,
    HEAP_LONGEST_NUMBER = 10,
};

enum heap_entry {
    HEAP_ALLOCATE, /* address, size, stack id */
    HEAP_FREE,     /* address */
    HEAP_MAP,      /* address, size, stack id */
    HEAP_UNMAP,    /* address, size */
    HEAP_STACK,    /* stack id, count, that many return addresses */
};

struct handed_file {
    uint64_t fd; /* in the recorder, and inherited from it; or 0 */
    uint64_t device, inode;
};

/* HEAP_LOG_VARIABLE holds these numbers, with commas between them. The log has no name. */
struct heap_handover {
    uint64_t recorder; /* its pid */
    struct handed_file log, library;
};

struct heap_log_control {
    uint32_t version, slot_size;
    uint64_t size_limit;
    uint32_t trust_counter;      /* the CPUs' cycle counters run in step */
    uint32_t is_locked;          /* by the recorder, for as long as that lives */
    _Atomic uint64_t stopped_at; /* the time from which entries are missing, or 0 */
    /* Written now and then, so kept off the line that every allocation reads. */
    _Alignas(128) _Atomic uint64_t size;
    _Atomic uint64_t last_id; /* of stacks and processes */
};

struct heap_chunk {
    uint32_t length; /* of the entries */
    uint32_t pid;    /* as the process itself knows it */
    uint64_t home;   /* the offset of the slot that its writer mapped */
    uint64_t time;   /* CLOCK_MONOTONIC */
};

static inline uint32_t heap_slot_size(uint64_t page_size)
{
    return page_size > HEAP_SMALLEST_SLOT ? (uint32_t)page_size : HEAP_SMALLEST_SLOT;
}

__attribute__((always_inline)) static inline uint8_t *heap_put_number(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static inline uint64_t heap_fold_sign(uint64_t difference)
{
    return (difference << 1) ^ -(difference >> 63);
}

static inline uint64_t heap_unfold_sign(uint64_t number)
{
    return (number >> 1) ^ -(number & 1);
}
