/* Callers from a sample's registers and stack bytes, by the binaries' .eh_frame. One per thread. */
#pragma once

#include "synth/code_reader.h"
#include "synth/sample.h"

enum {
    RECENT_RULES = 2048,
};

struct unwinder {
    struct code_reader *reader;
    struct code_cache rules;
    struct code_item recent_rules[RECENT_RULES];
    /* If set, is told of each word of a sample that the callers depend on. */
    void (*note_word)(void *context, const uint8_t *word);
    void *note_context;
    uint64_t goroutine; /* set by unwinder_callers() where the registers show one */
};

void unwinder_init(struct unwinder *unwinder, struct code_reader *reader);
void unwinder_release(struct unwinder *unwinder);
/* Accepts NULL. */
void unwinder_note_word(const struct unwinder *unwinder, const uint8_t *word);

/* Whether the unwind tables say that the function has no frame pointer at this place. */
bool unwinder_lacks_frame(struct unwinder *unwinder, const struct code_place *place);
/* `place` is where user code was when the registers were taken. Goes as far as the bytes do. */
size_t unwinder_callers(struct unwinder *unwinder, const struct code_place *place,
                        const struct sample_detail *detail, uint64_t *callers, size_t capacity);
