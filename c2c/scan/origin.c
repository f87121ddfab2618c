#include "c2c/scan/origin.h"

#include "base/hash.h"
#include "symbols/heap/heap.h"

enum {
    MOST_CALLERS = 127,
    GOROUTINE_SHIFT = 8, /* each is larger than this, so those within 1 MB get different tags */
};

bool origin_finder_init(struct origin_finder *finder, const struct recording *recording,
                        struct error *error)
{
    *finder = (struct origin_finder){
        .machine = recording->machine,
        .refiner = refiner_create(recording, error),
        .has_callers = recording_may_have_callers(recording),
        .has_heap_log = machine_has_heap_log(recording->machine),
        .chains = TABLE_OF(struct chain, uint64_t),
    };
    return finder->refiner;
}

void origin_finder_release(struct origin_finder *finder)
{
    refiner_destroy(finder->refiner);
    table_free(&finder->chains);
    arena_free(&finder->arena);
}

static bool find_callers(struct origin_finder *finder, const struct sample *sample)
{
    uint64_t callers[MOST_CALLERS];
    size_t count = refiner_callers(finder->refiner, sample, callers, COUNT_OF(callers));
    uint64_t goroutine = refiner_goroutine(finder->refiner) >> GOROUTINE_SHIFT;
    finder->last.goroutine = goroutine ? (uint32_t)(goroutine % GOROUTINE_TAGS) + 1 : 0;
    finder->last.chain = 0;
    finder->record = sample->detail ? NULL : sample->record;
    if (!count)
        return true;
    uint64_t hash = hash_bytes(callers, count * sizeof *callers) | 1;
    size_t known = finder->chains.count;
    const struct chain *chain = chains_keep(&finder->chains, &finder->arena, hash, callers, count);
    if (!chain)
        return false;
    finder->bytes += finder->chains.count > known ? 2 * sizeof *chain + count * sizeof *callers : 0;
    finder->last.chain = (uint32_t)table_index(&finder->chains, chain) + 1;
    return true;
}

bool origin_find(struct origin_finder *finder, const struct sample *sample)
{
    struct heap_block block;
    finder->last.block = 0;
    if (finder->has_heap_log &&
        machine_heap_block(finder->machine, sample->pid, sample->time, sample->address, &block))
        finder->last.block =
            hash_combine(hash_u64(block.start), block.size) ^
            hash_bytes(block.callers.items, block.callers.count * sizeof(uint64_t));
    /* The accesses of one tick have one record, and so one chain. */
    return !finder->has_callers || (sample->record && sample->record == finder->record) ||
           find_callers(finder, sample);
}
