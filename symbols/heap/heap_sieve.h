/* Of the events of a log, in order of time, lets through those of the blocks that were sampled. */
#pragma once

#include "base/table.h"
#include "symbols/heap/heap.h"
#include "symbols/heap/heap_log.h"

enum {
    SIEVE_GRANULE_BITS = 1 << 22,
};

struct heap_sieve {
    bool (*pass)(void *context, const struct heap_event *event);
    void *context;

    const heap_questions *questions; /* by time */
    size_t next_question;
    VEC(uint64_t) addresses; /* of the questions, in order */
    uint64_t *asked_at;      /* when each was last asked about */
    uint64_t last_asked;
    uint64_t *granules; /* a rough set of the small stretches of memory that hold an address */

    VEC(uint64_t) forks; /* times, in order */
    size_t next_fork;
    uint64_t last_fork;

    struct table blocks; /* the latest at each start, of those that cover an address */
    struct table starts; /* theirs, whatever the process */
};

/* Sorts the questions. The sieve is to be freed in any case. False always means no memory. */
bool heap_sieve_init(struct heap_sieve *sieve, heap_questions *questions,
                     const struct spaces *spaces);
bool heap_sieve_take(struct heap_sieve *sieve, const struct heap_event *event);
/* Deals with the blocks that were never freed. */
bool heap_sieve_finish(struct heap_sieve *sieve);
void heap_sieve_free(struct heap_sieve *sieve);
