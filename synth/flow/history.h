/* Each thread's call stack and last branches, rebuilt from its branches, for g and l. */
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "synth/sample.h"

/* Set the depths, either of which may be 0, zero the rest, and call history_clear(). */
struct history {
    uint32_t call_depth, branch_depth;
    struct table threads;
    VEC(uint64_t) chain, branches; /* what was last handed out */
};

/* Frees everything, and leaves the history usable. */
void history_clear(struct history *history);
void history_forget(struct history *history, uint32_t tid);

/* `next` is the address that a call returns to. These two are false without memory. */
bool history_add(struct history *history, uint32_t tid, uint64_t from, uint64_t to, uint64_t next,
                 uint16_t flags);
/* Fills in the call chain and branches that `detail` lacks; valid until the next call. */
bool history_describe(struct history *history, uint32_t tid, uint64_t ip, bool in_kernel,
                      struct sample_detail *detail);
