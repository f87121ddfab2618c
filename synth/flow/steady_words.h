/*
 * Words of memory that keep their value, such as a slot of the GOT or a global pointer. Ticks
 * catch the value in a register, and the trace shows whether anything stored there since.
 */
#pragma once

#include "base/table.h"
#include "symbols/machine.h"

struct steady_words {
    struct table sightings;
    uint64_t *last_stores; /* the time of the last, by a hash of the address */
};

/* Where a thread's base counts as being kept. It is no address of a program. */
static inline uint64_t thread_base_word(uint32_t tid)
{
    return BIT(62) | (uint64_t)tid << 3;
}

/* Those that return a bool are false without memory. */
bool steady_words_init(struct steady_words *words);
void steady_words_free(struct steady_words *words);

bool steady_words_see(struct steady_words *words, uint32_t pid, uint64_t address, uint64_t time,
                      uint64_t value);
void steady_words_store(struct steady_words *words, uint64_t address, unsigned size, uint64_t time);
bool steady_words_merge(struct steady_words *into, const struct steady_words *from);
/* Keeps only the words that are steady. `is_whole`: no part of the trace was lost. */
bool steady_words_conclude(struct steady_words *words, struct machine *machine, bool is_whole);
/* After that. */
bool steady_words_value(const struct steady_words *words, uint32_t pid, uint64_t address,
                        uint64_t time, uint64_t *value);
