/* The frames of a sample's call chain as they are listed: cut to --max-stack, and with --inline. */
#pragma once

#include "naming/names.h"
#include "synth/sample.h"

struct script;

struct listed_frame {
    uint64_t address;
    bool is_stray; /* it lies in the other half of memory than the chain says */
    /* With --inline, one of the functions at the address, if any is inlined there. Else NULL. */
    const struct code_frame *source;
    bool is_inlined;
};

struct frame_cursor {
    struct script *script;
    const struct sample *sample;
    struct words chain;
    bool with_inlined;
    size_t next, listed, inlined;
    uint64_t context;
    const struct code_name *code;
    struct listed_frame frame;
};

struct frame_cursor frames_of(struct script *script, const struct sample *sample,
                              struct words chain);
/* Fills in `frame`; false at the end. */
bool frames_next(struct frame_cursor *cursor);
