/* From sources to the edits that measured a gain: builds, records, patches, rebuilds and times. */
#pragma once

#include "c2c/analysis.h"
#include "experiment/lab.h"
#include "experiment/statistics.h"

struct proof_request {
    const char *root;                 /* NULL for the current folder */
    const char *build, *check;        /* for the shell; `check` may be NULL */
    char *const *program;             /* ends with NULL */
    SPAN(const char *const) findings; /* names or ids; none for all */
    uint32_t line_size;               /* 0: the machine's */
    uint64_t threads;                 /* for the analysis; 0: one for each CPU */
    bool show_all;
};

struct proof_entry {
    const char *name;
    const char *words; /* the advice if it is in the patch, else why it is not */
};

struct proof {
    struct buffer patch; /* empty if nothing gained */
    struct interval speedup;
    double before, after; /* mean seconds; with a patch only, like `speedup` and `pairs` */
    size_t pairs;
    VEC(struct proof_entry) kept, left;
    const char *why_inconclusive; /* set if nothing was found, and nothing could have been */
    struct arena arena;
};

/* `proof` starts as zeros. Free it either way. */
bool prove_edits(struct lab *lab, const struct proof_request *request, struct proof *proof,
                 struct error *error);
void proof_free(struct proof *proof);
