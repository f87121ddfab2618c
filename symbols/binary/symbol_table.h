/* Named address ranges, sorted for look-up. All zeros is an empty table. */
#pragma once

#include "symbols/machine.h"

struct symbol_entry {
    const char *name;
    const char *file; /* the source of a local one, or NULL */
    uint64_t start, size;
    uint64_t limit; /* one without a size reaches to the next symbol, but not beyond this */
    uint32_t outer; /* index + 1 of the symbol that was still open where this one starts */
    uint8_t rank;   /* among aliases, the lowest gives the name */
    bool is_code, is_local;
    bool is_folded; /* an alias has an unrelated name */
};

struct symbol_table {
    VEC(struct symbol_entry) entries;
    struct arena names;
};

/* Call once, after the last entry is pushed. Drops aliases and gives every symbol a size. */
void symbol_table_finish(struct symbol_table *table);
/* The innermost symbol that covers the address, or NULL. */
const struct symbol_entry *symbol_table_find(const struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);
