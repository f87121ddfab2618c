#include "pipeline/profile/tally.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/limits.h"

static struct function_tally *function_of(struct tally *tally, struct function_id key,
                                          const struct code_place *place)
{
    bool added;
    struct function_tally *function = table_insert(&tally->functions, &key, &added);
    if (function && (added || place_precedes(place, &function->place)))
        function->place = *place;
    return function;
}

static struct call_tally *call_of(struct tally *tally, struct call_key key,
                                  const struct code_place *site)
{
    bool added;
    struct call_tally *call = table_insert(&tally->calls, &key, &added);
    if (call && (added || place_precedes(site, &call->site)))
        call->site = *site;
    return call;
}

static bool look_up(struct tally *tally, const struct code_place *place, struct recent_place *found)
{
    struct function_extent extent = function_at(tally->recording, place);
    const struct function_tally *function = function_of(tally, extent.key, place);
    if (!function)
        return false;
    found->function = (uint32_t)table_index(&tally->functions, function);
    found->spot = NO_SPOT;
    if (!tally->keeps_spots || extent.kind == EXTENT_UNKNOWN)
        return true;
    struct spot_key key = {found->function, place->ip - extent.bias};
    const struct spot_tally *spot = table_insert(&tally->spots, &key, NULL);
    if (spot)
        found->spot = (int32_t)table_index(&tally->spots, spot);
    return spot;
}

/* Whether an address there is in the same function at all times. */
static bool is_lasting(const struct recording *recording, const struct mapping *mapping)
{
    if (!mapping)
        return recording->snapshot_folder || recording->file->is_bare;
    return mapping->binary || mapping->kind == MAPPING_KERNEL ||
           !machine_has_generated_code(recording->machine);
}

/* NULL without memory. */
static inline const struct recent_place *find_place(struct tally *tally,
                                                    const struct code_place *place)
{
    const struct mapping *mapping = code_reader_mapping(&tally->reader, place);
    struct recent_place *recent =
        &tally->recent[place->ip * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_PLACE_BITS)];
    if (LIKELY(recent->is_lasting && recent->mapping == mapping && recent->ip == place->ip &&
               (mapping || recent->pid == place->pid)))
        return recent;
    *recent = (struct recent_place){mapping, place->ip, place->pid,
                                    .is_lasting = is_lasting(tally->recording, mapping)};
    return look_up(tally, place, recent) ? recent : NULL;
}

static inline void add_once(uint64_t *sum, uint64_t *last_sample, uint64_t sample, uint64_t cost)
{
    if (*last_sample != sample)
        *sum = add_saturating(*sum, cost);
    *last_sample = sample;
}

/* Gives the function's index. */
static inline bool count_frame(struct tally *tally, const struct code_place *place, uint64_t cost,
                               bool is_own, uint32_t *index)
{
    const struct recent_place *found = find_place(tally, place);
    if (!found)
        return false;
    struct function_tally *function = table_at(&tally->functions, *index = found->function);
    if (place_precedes(place, &function->place))
        function->place = *place;
    add_once(&function->cost.total, &function->sample, tally->sample, cost);
    function->cost.own = add_saturating(function->cost.own, is_own ? cost : 0);
    function->samples += is_own;
    if (found->spot != NO_SPOT) {
        struct spot_tally *spot = table_at(&tally->spots, (size_t)found->spot);
        add_once(&spot->cost.total, &spot->sample, tally->sample, cost);
        spot->cost.own = add_saturating(spot->cost.own, is_own ? cost : 0);
    }
    return true;
}

static bool count_callers(struct tally *tally, const struct sample *sample, uint64_t cost,
                          uint32_t callee)
{
    const struct machine *machine = tally->recording->machine;
    uint64_t callers[LIMIT_CALL_DEPTH];
    size_t count = refiner_callers(tally->refiner, sample, callers, COUNT_OF(callers));
    for (size_t i = 0; i < count; i++) {
        /* Where the kernel was entered is no return address, and may be a function's first. */
        bool is_entry = machine_is_kernel_address(machine, i ? callers[i - 1] : sample->ip) &&
                        !machine_is_kernel_address(machine, callers[i]);
        struct code_place site = {sample->pid, sample->time, callers[i] - !is_entry};
        uint32_t caller;
        if (!count_frame(tally, &site, cost, false, &caller))
            return false;
        struct call_tally *call = call_of(tally, (struct call_key){caller, callee}, &site);
        if (!call)
            return false;
        add_once(&call->cost, &call->sample, tally->sample, cost);
        callee = caller;
    }
    return true;
}

static bool take(struct metric_taker *taker, const struct sample *sample, uint64_t cost)
{
    struct tally *tally = (struct tally *)taker;
    struct code_place place = {sample->pid, sample->time, sample->ip};
    uint32_t function;
    tally->sample++;
    return count_frame(tally, &place, cost, true, &function) &&
           (!tally->scan->has_chains || count_callers(tally, sample, cost, function));
}

struct tally *tally_create(const struct recording *recording, const struct metric_scan *scan,
                           bool keeps_spots, struct error *error)
{
    struct refiner *refiner = refiner_create(recording, error);
    struct tally *tally = refiner ? calloc(1, sizeof *tally) : NULL;
    if (!tally) {
        refiner_destroy(refiner);
        error_set_memory(error);
        return NULL;
    }
    tally->taker.take = take;
    tally->recording = recording;
    tally->scan = scan;
    tally->refiner = refiner;
    tally->keeps_spots = keeps_spots;
    tally->functions = TABLE_OF(struct function_tally, struct function_id);
    tally->spots = TABLE_OF(struct spot_tally, struct spot_key);
    tally->calls = TABLE_OF(struct call_tally, struct call_key);
    code_reader_init(&tally->reader, recording->machine, NULL);
    return tally;
}

void tally_destroy(struct tally *tally)
{
    if (!tally)
        return;
    refiner_destroy(tally->refiner);
    code_reader_release(&tally->reader);
    table_free(&tally->functions);
    table_free(&tally->spots);
    table_free(&tally->calls);
    free(tally);
}

static uint32_t index_here(const struct tally *tally, const struct tally *other, size_t theirs)
{
    const struct function_tally *function = table_at(&other->functions, theirs);
    return (uint32_t)table_index(&tally->functions, table_find(&tally->functions, &function->key));
}

bool tally_absorb(struct tally *tally, const struct tally *other)
{
    for (size_t i = 0; i < other->functions.count; i++) {
        const struct function_tally *from = table_at(&other->functions, i);
        struct function_tally *to = function_of(tally, from->key, &from->place);
        if (!to)
            return false;
        code_cost_add(&to->cost, from->cost);
        to->samples += from->samples;
    }
    for (size_t i = 0; i < other->spots.count; i++) {
        const struct spot_tally *from = table_at(&other->spots, i);
        struct spot_key key = {index_here(tally, other, from->key.function), from->key.address};
        struct spot_tally *to = table_insert(&tally->spots, &key, NULL);
        if (!to)
            return false;
        code_cost_add(&to->cost, from->cost);
    }
    for (size_t i = 0; i < other->calls.count; i++) {
        const struct call_tally *from = table_at(&other->calls, i);
        struct call_key key = {index_here(tally, other, from->key.caller),
                               index_here(tally, other, from->key.callee)};
        struct call_tally *to = call_of(tally, key, &from->site);
        if (!to)
            return false;
        to->cost = add_saturating(to->cost, from->cost);
    }
    return true;
}
