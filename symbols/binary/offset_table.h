/* A binary's global offset table, as far as the file alone tells what it holds at run time. */
#pragma once

#include "symbols/binary/binary.h"

/* Around .got and .got.plt; `start` is beyond `end` if there are none. */
void offset_table_bounds(Elf *elf, uint64_t *start, uint64_t *end);

/* These are thread-safe. */
bool offset_table_covers(struct binary *binary, uint64_t address);
/* Of a binary that the loader moved by `bias`. False where that also has to look a name up. */
bool offset_table_value(struct binary *binary, uint64_t address, uint64_t bias, uint64_t *value);
