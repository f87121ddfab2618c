/* The sleeps of a recording, as PART_SLEEPS has them. Times are on the clock of the samples. */
#pragma once

#include "base/arena.h"
#include "perfdata/file.h"
#include "perfdata/sleep_part.h"
#include "synth/unwind.h"

struct sleep {
    uint64_t first_look, last_look;
    uint64_t time; /* when the thread was last found so */
    uint64_t ns, address;
    uint32_t pid, tid;
    uint32_t holder; /* or 0 */
    uint32_t turns;
    uint32_t stack; /* an index */
    enum sleep_shape shape;
};

struct sleep_stack {
    uint64_t pc, sp;
    uint32_t word_count;
    const uint8_t *indexes, *words;
    const char *label; /* or NULL */
    /* Of the first sleep that has it. */
    uint32_t pid;
    uint64_t time;
    enum sleep_shape shape;
};

struct sleep_evidence {
    VEC(struct sleep) sleeps;
    VEC(struct sleep_stack) stacks; /* each of one process and shape */
    uint64_t watched, refused;      /* looks at one thread */
    uint64_t damaged_parts;         /* left out */
    struct arena arena;
};

/* The evidence is to be freed even after a failure. */
bool sleeps_read(const struct perf_file *file, struct sleep_evidence *evidence,
                 struct error *error);
void sleeps_free(struct sleep_evidence *evidence);

/* Return addresses, innermost first. */
size_t sleep_stack_callers(struct unwinder *unwinder, const struct sleep_stack *stack,
                           uint64_t *callers, size_t capacity);
