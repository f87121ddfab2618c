#include "synth/timer/spin/finder.h"

#include "synth/timer/spin/site.h"

enum {
    /* About a thousandth of a job. At a helper, a few more ticks are tried for their callers. */
    BUSY_TICKS = 4,
    MOST_TRIED_TICKS = 64,
};

static const void *make_site(void *context, struct arena *arena, size_t *bytes)
{
    struct spin_place *place = context;
    struct code_place loop = place->at;
    loop.ip = place->caller_count ? place->callers[place->caller_count - 1] : loop.ip;
    struct code_key key = code_reader_key(place->reader, &loop);
    path_code_identify(place->code, &key);
    struct spin_site *site = ARENA_NEW(arena, struct spin_site);
    *bytes += sizeof *site;
    if (!site ||
        !code_reader_region(place->reader, &loop, &place->code->region, &place->has_binary))
        return NULL;
    return !place->code->region.map || spin_site_make(place, arena, bytes, site) ? site : NULL;
}

/* NULL only without memory. */
static const struct spin_site *site_at(struct planner *planner, struct code_place at,
                                       const uint64_t *callers, size_t count)
{
    struct spin_place place = {planner->readers, &planner->code, false, at, callers, count};
    struct code_key key = code_reader_key(place.reader, &at);
    key.origin = hash_u64(key.origin);
    for (size_t i = 0; i < count; i++) {
        struct code_key caller =
            code_reader_key(place.reader, &(struct code_place){at.pid, at.time, callers[i]});
        key.origin =
            hash_combine(hash_combine(key.origin, caller.origin + caller.start), callers[i]);
    }
    /* The origin of a plan is odd, or a pointer. */
    key.origin = key.origin << 2 | 2;
    return code_cache_get(&planner->plans, &key, make_site, &place);
}

/* Moves `sp` to the caller's. */
static bool find_caller(const struct tick *tick, const struct spin_site *helper, bool is_innermost,
                        uint64_t *sp, uint64_t *caller)
{
    bool is_known = helper->keeps_link
                        ? is_innermost && tick_register(&tick->view, AARCH64_LR, caller)
                        : memory_sampled(&tick->view, *sp + helper->link_offset, 8, caller);
    *sp += helper->frame_size;
    return is_known;
}

static bool locate(struct planner *planner, const struct sample *sample, struct tick *tick)
{
    struct code_place at = {sample->pid, sample->time, tick->ip}, caller = at;
    const struct spin_site *site = site_at(planner, at, NULL, 0);
    uint64_t callers[MOST_SPIN_CALLERS], sp = tick->view.sp;
    size_t count = 0;
    while (site && site->is_in_helper && count < COUNT_OF(callers) &&
           find_caller(tick, site, count == 0, &sp, &caller.ip)) {
        if (planner->readers[0].arch == ARCH_AARCH64 && !(sample->flags & SAMPLE_KERNEL))
            caller.ip = extend_bits(caller.ip, AARCH64_ADDRESS_BITS, false);
        callers[count++] = caller.ip;
        site = site_at(planner, caller, NULL, 0);
    }
    if (site && site->spins.count && count)
        site = site_at(planner, at, callers, count);
    tick->spin = site && site->spins.count ? site : NULL;
    return site != NULL;
}

static bool has_code(const struct tick *tick)
{
    return tick->plan && !tick->plan->lacks_code &&
           tick->view.registers.abi != PERF_SAMPLE_REGS_ABI_32;
}

bool spin_finder_run(struct spin_finder *finder, struct planner *planner,
                     const struct sample *samples, struct tick *ticks, size_t count)
{
    struct function_set spinning = {0};
    bool has_any = false;
    memset(finder->counts, 0, sizeof finder->counts);
    for (size_t i = 0; i < count; i++) {
        uint8_t *seen = &finder->counts[hash_combine(0, ticks[i].ip) >> (64 - SPIN_COUNTER_BITS)];
        if (*seen == MOST_TRIED_TICKS || ++*seen < BUSY_TICKS || (*seen & (*seen - 1)) ||
            !has_code(&ticks[i]))
            continue;
        if (!locate(planner, &samples[i], &ticks[i]))
            return false;
        if (ticks[i].spin) {
            function_set_add(&spinning, ticks[i].plan->function);
            function_set_add(&spinning, ticks[i].spin->function);
            has_any = true;
        }
    }
    for (size_t i = 0; has_any && i < count; i++)
        if (has_code(&ticks[i]) && function_set_has(&spinning, ticks[i].plan->function) &&
            !locate(planner, &samples[i], &ticks[i]))
            return false;
    return true;
}
