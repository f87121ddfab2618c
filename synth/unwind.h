/* Callers from a sample's registers and stack bytes, by the binaries' .eh_frame. One per thread. */
#pragma once

#include "synth/code_reader.h"
#include "synth/sample.h"

struct unwinder {
    struct code_reader *reader;
    struct table binaries;
    struct code_cache rules;
};

void unwinder_init(struct unwinder *unwinder, struct code_reader *reader);
void unwinder_release(struct unwinder *unwinder);

/* `place` is where user code was when the registers were taken. Goes as far as the bytes do. */
size_t unwinder_callers(struct unwinder *unwinder, const struct code_place *place,
                        const struct sample_detail *detail, uint64_t *callers, size_t capacity);
