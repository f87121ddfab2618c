/* Which parts of a function's stack frame only its own loads and stores can change. */
#pragma once

#include "decoder/insn.h"

struct frame_use {
    uint8_t stack_register, frame_register; /* the second is REGISTER_NONE without one */
    /* The lowest offset from each whose address the function takes; INT64_MAX if there is none. */
    int64_t stack_exposed, frame_exposed;
};

enum access_place {
    PLACE_ELSEWHERE,
    PLACE_FRAME, /* or elsewhere in what only this thread is meant to use */
    PLACE_PRIVATE_SLOT,
};

/* Without code, for a function that is not known, only what is pushed counts as private. */
struct frame_use frame_use_of(enum arch arch, const uint8_t *code, size_t size);
enum access_place frame_use_place(const struct frame_use *use, const struct insn_access *access);
