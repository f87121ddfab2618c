/* Who made an access, and in which heap block. One finder per thread. */
#pragma once

#include "c2c/evidence/gathered.h"
#include "synth/refine.h"

struct origin {
    uint64_t block;     /* a hash of its place and where it was allocated, or 0 */
    uint32_t chain;     /* of callers, among the finder's; counted from 1 */
    uint32_t goroutine; /* its tag */
};

struct origin_finder {
    struct machine *machine;
    struct refiner *refiner;
    bool has_callers, has_heap_log;
    const uint8_t *record; /* that was last unwound; to be forgotten with its batch */
    struct origin last;
    struct table chains;
    struct arena arena;
    size_t bytes; /* of the chains */
};

bool origin_finder_init(struct origin_finder *finder, const struct recording *recording,
                        struct error *error);
void origin_finder_release(struct origin_finder *finder);

/* Sets `finder->last`. False without memory. */
bool origin_find(struct origin_finder *finder, const struct sample *sample);

static inline const struct chain *origin_chain(const struct origin_finder *finder,
                                               const struct origin *origin)
{
    return origin->chain ? table_at(&finder->chains, origin->chain - 1) : NULL;
}
