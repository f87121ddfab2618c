#include "synth/flow/window.h"

#include "synth/data_source.h"
#include "synth/flow/clues.h"
#include "synth/flow/state.h"

static bool keep(struct arena *arena, const uint8_t **bytes, size_t size)
{
    return !size || (*bytes = arena_copy(arena, *bytes, size, 1));
}

static const struct sample_detail *copy_detail(struct arena *arena,
                                               const struct sample_detail *given)
{
    struct sample_detail *copy = arena_copy(arena, given, 1, sizeof *given);
    size_t registers = (size_t)__builtin_popcountll(given->registers.mask);
    bool ok = copy && keep(arena, &copy->callchain.bytes, 8 * given->callchain.count) &&
              keep(arena, &copy->branches.bytes, 8 * given->branches.count) &&
              keep(arena, &copy->registers.values, 8 * registers) &&
              keep(arena, &copy->raw.bytes, given->raw.size) &&
              (!given->text || (copy->text = arena_strdup(arena, given->text)));
    return ok ? copy : NULL;
}

bool window_hold(struct window *window, const struct sample *sample, bool is_history)
{
    struct waiting_sample held = {*sample, window->count, is_history};
    return (!sample->detail ||
            (held.sample.detail = copy_detail(&window->details, sample->detail))) &&
           VEC_PUSH(&window->samples, held);
}

/* A thread's own frame is in its cache, so the wait is charged to the other accesses. */
void window_spend(struct window *window, uint64_t cycles)
{
    struct waiting_access *first = window->accesses + window->timed;
    const struct waiting_access *end = window->accesses + window->count;
    uint64_t sharers = 0, spare = cycles - min_u64(cycles, window->count - window->timed);
    for (const struct waiting_access *access = first; access < end; access++)
        sharers += !access->traits.is_in_frame;
    for (struct waiting_access *access = first; access < end; access++) {
        uint64_t part = access->traits.is_in_frame ? 0 : spare / sharers--;
        access->cycles = (uint32_t)min_u64(1 + part, UINT32_MAX);
        spare -= part;
    }
    window->timed = window->count;
}

static void send(struct window *window, struct flow *flow)
{
    if (window->batched && !flow->has_failed)
        flow->has_failed =
            !flow->sink->deliver(flow->sink, window->batch, window->batched, flow->error);
    window->batched = 0;
}

static inline struct sample *next_sample(struct window *window, struct flow *flow)
{
    if (window->batched == SAMPLE_BATCH)
        send(window, flow);
    return &window->batch[window->batched++];
}

static void deliver_other(struct window *window, struct flow *flow, const struct sample *held)
{
    struct sample *sample = next_sample(window, flow);
    *sample = *held;
    sample->period *= flow->plan->clues->stretches.one_in;
    sample->cost *= flow->plan->clues->stretches.one_in;
    /* The hardware's record of an access that has just been given adds no cost. */
    size_t count = held->kind == SAMPLE_MEMORY ? min_u64(window->recent_count, RECENT_ACCESSES) : 0;
    for (size_t i = 0; i < count; i++)
        if (window->recent[i].ip == held->ip && window->recent[i].address == held->address)
            sample->cost = 0;
}

static void deliver_accesses(struct window *window, const struct unknowns *unknowns,
                             const struct time_stretch *stretch, struct flow *flow, uint32_t first,
                             uint32_t end, const struct sample_detail *history)
{
    struct sample common = flow->blank;
    common.pid = window->who.pid;
    common.tid = window->who.tid;
    common.cpu = window->who.cpu;
    common.kind = SAMPLE_MEMORY;
    common.event = flow->plan->memory_event;
    common.detail = history;
    common.period = flow->plan->clues->stretches.one_in;
    for (const struct waiting_access *access = window->accesses + first;
         access < window->accesses + end; access++) {
        uint64_t address;
        if (!stretch_holds(stretch, access->time))
            continue;
        if (!term_value(unknowns, (struct term){access->offset, access->unknown}, &address) ||
            (unknowns->has_conflict && !access->traits.is_certain)) {
            flow->sink->counts.unresolved += !access->traits.is_in_frame;
            continue;
        }
        struct sample *sample = next_sample(window, flow);
        *sample = common;
        sample->time = access->time;
        sample->ip = access->ip;
        sample->address = address;
        sample->size = access->traits.size;
        sample->latency = access->cycles;
        sample->cost = max_u64(access->cycles, 1) * common.period;
        sample->insn_length = access->traits.length;
        sample->flags = access->traits.flags;
        sample->data_source = (SOURCE_NOTHING_KNOWN & ~(SOURCE_OP_NONE | SOURCE_LOCK_UNKNOWN)) |
                              (access->traits.flags & SAMPLE_STORE ? SOURCE_STORE : SOURCE_LOAD) |
                              (access->traits.flags & SAMPLE_LOCKED ? SOURCE_LOCKED : 0);
        unsigned slot = window->recent_count++ % RECENT_ACCESSES;
        window->recent[slot].ip = access->ip;
        window->recent[slot].address = address;
        flow->sink->counts.resolved++;
    }
}

void window_deliver(struct window *window, const struct unknowns *unknowns,
                    const struct time_stretch *stretch, struct flow *flow)
{
    uint32_t done = 0;
    VEC_EACH (held, &window->samples) {
        deliver_accesses(window, unknowns, stretch, flow, done, held->accesses_before, NULL);
        done = held->accesses_before + held->is_history;
        if (held->is_history)
            deliver_accesses(window, unknowns, stretch, flow, done - 1, done, held->sample.detail);
        else if (stretch_holds(stretch, held->sample.time))
            deliver_other(window, flow, &held->sample);
    }
    deliver_accesses(window, unknowns, stretch, flow, done, window->count, NULL);
    send(window, flow);
}

void window_empty(struct window *window)
{
    window->count = window->timed = 0;
    window->samples.count = 0;
    arena_free(&window->details);
}
