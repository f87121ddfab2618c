/*
 * OpenCSD walks straight past a branch that is newer than itself, and every later outcome then goes
 * to the wrong branch. So it is shown older instructions that pass control in the same way.
 */
#pragma once

#include "base/util.h"

/* `code` is A64, and starts with an instruction. */
void etm_replace_a64_branches(uint8_t *code, size_t size);
/*
 * `code` is Thumb, and starts with an instruction. Where the others start is not known, so this
 * returns how much of it may be shown: what looks like a new branch must be asked for by itself.
 */
size_t etm_replace_loop_branch(uint8_t *code, size_t size);
