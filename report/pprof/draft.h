/* A pprof profile in the making: stacks of names, each with two values and a verdict. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/table.h"
#include "base/vec.h"

enum pprof_value {
    PPROF_CONTENTION,
    PPROF_WAITING,
    PPROF_VALUES,
};

/* Running out of memory sets `failed`. */
struct pprof_draft {
    struct table strings, functions, locations, samples;
    VEC(uint64_t) stack; /* the one that is being made, innermost first */
    struct arena arena;
    struct buffer scratch;
    bool failed;
};

struct pprof_head {
    const char *contention_unit;
    const char *comment; /* or NULL */
    uint64_t start_ns, duration_ns;
};

void pprof_draft_init(struct pprof_draft *draft);
void pprof_draft_free(struct pprof_draft *draft);

/* `file` may be NULL. */
void pprof_push_frame(struct pprof_draft *draft, const char *name, const char *file, uint32_t line);
/* Adds to the sample of the frames that were pushed, and starts a new stack. */
void pprof_count_stack(struct pprof_draft *draft, const char *verdict, enum pprof_value kind,
                       uint64_t value);

bool pprof_write(FILE *out, struct pprof_draft *draft, const struct pprof_head *head,
                 struct error *error);
