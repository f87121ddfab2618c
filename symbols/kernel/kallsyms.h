/* The kernel's list of its symbols: an address, a type letter, a name and perhaps a [module]. */
#pragma once

#include "symbols/binary/symbol_table.h"

/*
 * Adds the symbols of `text`, which it cuts up. If `anchor` is not at `anchor_address`, the list is
 * from another boot: the kernel's own symbols are moved to fit, and those of modules left out.
 * False without memory.
 */
bool kallsyms_parse(char *text, const char *anchor, uint64_t anchor_address,
                    struct symbol_table *table);
/* False for a list whose addresses were hidden from its reader. */
bool kallsyms_has_addresses(const char *text);
