/* The kernel's list of its symbols: an address, a type letter, a name and perhaps a [module]. */
#pragma once

#include "symbols/binary/symbol_table.h"

/* Symbols below this are offsets into the per-CPU areas, which KASLR does not change. */
#define PER_CPU_OFFSETS (UINT64_C(1) << 28)

struct kallsyms_line {
    uint64_t address;
    char type;
    const char *name;
    const char *module; /* in its brackets, or NULL */
};

/* Cuts up the line. False if it is no symbol. */
bool kallsyms_parse_line(char *line, struct kallsyms_line *symbol);
/*
 * Adds the symbols of `text`, which it cuts up. If `anchor` is not at `anchor_address`, the list is
 * from another boot: the kernel's own symbols are moved to fit, and those of modules left out.
 * False without memory.
 */
bool kallsyms_parse(char *text, const char *anchor, uint64_t anchor_address,
                    struct symbol_table *table);
/* False for a list whose addresses were hidden from its reader. */
bool kallsyms_has_addresses(const char *text);
