/*
 * The memory that a tick can see: the stack bytes sampled with it, and values learnt from the
 * ticks of one job. A tick that holds a loaded value in a register shows what the memory held. That
 * serves other ticks of the same thread and function, if it was seen twice and never otherwise.
 */
#pragma once

#include "base/hash.h"
#include "base/table.h"
#include "perfdata/sample.h"

/* A rough set of functions: it may hold some that were never added. */
struct function_set {
    uint64_t words[64];
};

static inline void function_set_add(struct function_set *set, uint64_t function)
{
    uint64_t hash = hash_u64(function);
    set->words[hash / 64 % COUNT_OF(set->words)] |= BIT(hash % 64);
}

static inline bool function_set_has(const struct function_set *set, uint64_t function)
{
    uint64_t hash = hash_u64(function);
    return set->words[hash / 64 % COUNT_OF(set->words)] & BIT(hash % 64);
}

struct learnt_memory {
    struct function_set wishers; /* in this round */
    bool wants_thread_base;
    struct table cells; /* only those that a tick has asked for */
    bool notes_wishes;  /* asking for a cell creates it */
    bool failed;        /* memory ran out */
};

struct tick_view {
    struct registers registers;
    const uint8_t *register_places; /* by number, each one's index among the values */
    struct bytes stack;
    uint64_t sp, function;
    uint64_t cpu_offset; /* in the kernel, which has that for a thread's base; or 0 */
    uint32_t tid;
    bool in_kernel;
    struct learnt_memory *memory;
};

static inline bool tick_register(const struct tick_view *view, uint8_t reg, uint64_t *value)
{
    if (!(view->registers.mask & BIT(reg)))
        return false;
    *value = load_u64(view->registers.values + 8 * view->register_places[reg]);
    return *value != REMOVED_WORD;
}

void learnt_memory_init(struct learnt_memory *memory);
void learnt_memory_clear(struct learnt_memory *memory);
/* What was observed becomes known. Returns whether that is anything. */
bool learnt_memory_end_round(struct learnt_memory *memory);

bool memory_sampled(const struct tick_view *view, uint64_t address, unsigned size, uint64_t *value);
bool memory_learnt(struct tick_view *view, uint64_t address, unsigned size, uint64_t *value);
bool memory_thread_base(struct tick_view *view, uint64_t *value);

void memory_observe(struct tick_view *view, uint64_t address, unsigned size, uint64_t value);
void memory_observe_thread_base(struct tick_view *view, uint64_t value);
