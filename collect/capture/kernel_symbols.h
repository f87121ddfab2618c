/* A copy of /proc/kallsyms, for a recorder that asks each second. Reading it takes a tenth of one.
 */
#pragma once

#include "collect/capture/kernel_image.h"

/* All zeros is an empty one. */
struct kernel_symbols {
    VEC(struct listed_symbol) list; /* by address */
    struct buffer texts;
    uint64_t read_at;
};

typedef bool symbol_taker(void *context, const struct kallsyms_line *symbol);

/* Reads the list, unless that was done lately. False without memory. */
bool kernel_symbols_refresh(struct kernel_symbols *symbols, const struct system *system);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Neither heeds what `take` returns. The second gives the nearest on both sides, with aliases. */
void kernel_symbols_all(const struct kernel_symbols *symbols, symbol_taker *take, void *context);
void kernel_symbols_around(const struct kernel_symbols *symbols, uint64_t address,
                           symbol_taker *take, void *context);
