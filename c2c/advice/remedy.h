/* The changes that would part a finding's conflicting accesses, and how well they would work. */
#pragma once

#include "c2c/advice/relayout.h"
#include "c2c/analysis.h"

enum {
    MOST_EDITS = 4,
};

enum isolation_kind {
    ISOLATE_ELEMENTS, /* of an array of scalars or locks */
    ISOLATE_ROWS,     /* of an array of arrays */
    ISOLATE_VARIABLE,
    ISOLATE_LOCAL,  /* a variable on a stack */
    ISOLATE_BLOCKS, /* of one allocation site */
    ISOLATE_VALUES, /* that one pointer leads to, with no sign of what holds them */
};

/* Gives each of something that has no struct type to change a line of its own. */
struct isolation {
    enum isolation_kind kind;
    const struct data_name *example;
};

struct remedy {
    uint32_t line_size;
    struct relayout relayouts[MOST_EDITS];
    size_t relayout_count;
    struct isolation isolations[MOST_EDITS];
    size_t isolation_count;
    /* The most frequent conflict on different bytes, for when the data has no names. */
    const struct access *worst[2];
};

/* False without memory; free it either way. */
bool remedy_make(struct remedy *remedy, const struct finding *finding, uint32_t line_size);
void remedy_free(struct remedy *remedy);

/* Replays the conflicts against the new layout; gives the share that no longer meet on a line. */
double remedy_replay(const struct remedy *remedy, const struct finding *finding);
