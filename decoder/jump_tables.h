/* Where the indirect jumps of a function lead, by the tables that its binary holds for them. */
#pragma once

#include "decoder/insn.h"
#include "symbols/binary/binary.h"

/* Returns whether an instruction of the function begins at `to`. */
typedef bool jump_taker(void *context, uint64_t from, uint64_t to);

/* Reads the code from `start` up to the jump at `last`. Addresses are the binary's own. */
void find_table_jumps(struct binary *binary, enum arch arch, uint64_t start, uint64_t last,
                      jump_taker *take, void *context);
