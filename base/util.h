/* Small helpers that C leaves out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define BIT(n) (UINT64_C(1) << (n))

/* A pid, tid, CPU or node that the recording does not give. */
#define UNKNOWN_ID UINT32_MAX

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* -1, 0 or 1, for sorting. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

/* Bits low to high of a value, both included. */
static inline uint64_t bits_of(uint64_t value, unsigned low, unsigned high)
{
    return (value >> low) & (UINT64_MAX >> (63 - (high - low)));
}

/* 0 of nothing. */
static inline double cost_share(uint64_t cost, uint64_t whole)
{
    return whole ? (double)cost / (double)whole : 0;
}

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}
