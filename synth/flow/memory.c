/* M: runs each thread's instructions on what is known of its registers, and notes the accesses. */
#include <stdlib.h>

#include "synth/flow/follower.h"

enum {
    SHORT_WINDOW = 1 << 13, /* with no tick to wait for, one that stays in the caches */
    FARTHEST_ANNOUNCED = 8, /* instructions from an announcement to its access */
};

static bool ask_word(struct word_oracle *oracle, uint64_t address, uint64_t time, uint64_t *value)
{
    struct flow_memory *memory = (struct flow_memory *)oracle;
    uint32_t pid = memory->window.who.pid;
    return steady_words_value(&memory->clues->words, pid, address, time, value) ||
           linked_words_value(&memory->linked_words, pid, address, time, value);
}

struct flow_memory *flow_memory_create(const struct flow_plan *plan)
{
    struct flow_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return NULL;
    memory->oracle.ask = ask_word;
    memory->clues = plan->clues;
    memory->unknowns_room =
        (plan->has_ticks ? WINDOW_UNKNOWNS : SHORT_WINDOW) - 4 * TRACKER_NEW_UNKNOWNS;
    memory->accesses_room =
        (plan->has_ticks ? WINDOW_ACCESSES : SHORT_WINDOW) - LISTED_AT_ONCE * INSN_MAX_ACCESSES;
    memory->user.unknowns = memory->kernel.unknowns = &memory->unknowns;
    memory->user.arch = memory->kernel.arch = plan->arch;
    listings_init(&memory->listings, plan->recording->machine, plan->arch);
    memory->unknowns.items = malloc(WINDOW_UNKNOWNS * sizeof *memory->unknowns.items);
    memory->window.accesses = malloc(WINDOW_ACCESSES * sizeof *memory->window.accesses);
    if (memory->unknowns.items && memory->window.accesses)
        return memory;
    flow_memory_destroy(memory);
    return NULL;
}

void flow_memory_destroy(struct flow_memory *memory)
{
    if (!memory)
        return;
    window_empty(&memory->window);
    VEC_FREE(&memory->window.samples);
    listings_clear(&memory->listings);
    free(memory->window.accesses);
    free(memory->unknowns.items);
    free(memory);
}

void flow_memory_begin(struct flow *flow)
{
    struct flow_memory *memory = flow->memory;
    memory->gathered = memory->clues->is_gathering ? (struct clue_sink *)flow->sink : NULL;
    memory->has_stint = memory->is_suspended = memory->is_in_gap = false;
    memory->next_ip = memory->next_kernel_ip = memory->announced_ip = memory->cycles = 0;
    memory->stint.key.number = memory->kept_facts = memory->window.recent_count = 0;
    memory->last_tick = NULL;
    memory->stretch = WHOLE_TRACE;
    memory->watch = (struct precise_watch){.from = UINT64_MAX};
    memory->linked_words = (struct linked_words){.machine = flow->plan->recording->machine};
    memory->solved = 1;
    unknowns_clear(&memory->unknowns);
    window_empty(&memory->window);
}

void flow_keep_to(struct flow *flow, const struct time_stretch *stretch)
{
    if (flow_wants_code(flow))
        flow->memory->stretch = *stretch;
}

unsigned flow_memory_weight(const struct flow *flow)
{
    const struct flow_memory *memory = flow->memory;
    return stretch_holds(&memory->stretch, flow->now.time) ? memory->clues->stretches.one_in : 0;
}

static void note_words(struct flow *flow)
{
    const struct flow_memory *memory = flow->memory;
    const struct unknowns *unknowns = &memory->unknowns;
    const struct window *window = &memory->window;
    struct steady_words *words = &memory->gathered->words;
    uint64_t address;
    for (const struct waiting_access *access = window->accesses;
         access < window->accesses + window->count; access++)
        if ((access->traits.flags & SAMPLE_STORE) &&
            term_value(unknowns, (struct term){access->offset, access->unknown}, &address))
            steady_words_store(words, address, access->traits.size, access->time);
    for (const struct unknown *word = unknowns->items;
         !unknowns->has_conflict && word < unknowns->items + unknowns->count; word++)
        if (word->is_loaded_word && word->is_known && term_value(unknowns, word->a, &address) &&
            !steady_words_see(words, window->who.pid, address, word->how.constant, word->value))
            flow_run_out_of_memory(flow);
}

static void count_inherited(const struct flow_memory *memory)
{
    const struct window *window = &memory->window;
    for (const struct waiting_access *access = window->accesses;
         access < window->accesses + window->count; access++) {
        const struct unknown *address = &memory->unknowns.items[access->unknown];
        if (access->traits.is_in_frame || !stretch_holds(&memory->stretch, access->time))
            continue;
        memory->gathered->accesses++;
        memory->gathered->inherited += !address->is_known && address->is_inherited;
    }
}

void memory_close_window(struct flow *flow)
{
    struct flow_memory *memory = flow->memory;
    struct unknowns *unknowns = &memory->unknowns;
    unknowns_solve(unknowns, 1, &memory->oracle);
    if (!memory->gathered)
        window_deliver(&memory->window, unknowns, &memory->stretch, flow);
    else if (flow->plan->has_ticks)
        note_words(flow);
    else
        count_inherited(memory);
    window_empty(&memory->window);
    memory->next_kernel_ip = 0;
    if (memory->has_stint && !unknowns->has_conflict) {
        address_tracker_compact(&memory->user);
    } else {
        /* Something that was believed is false, and nothing says what. */
        unknowns_clear(unknowns);
        address_tracker_start(&memory->user);
        memory->user.at_start.count = 0;
        memory->user.has_lost_first_frame = true;
    }
    memory->solved = unknowns->count;
    /* The terms of its passes so far mean nothing now. */
    memory->watch.alike = 0;
}

void flow_memory_hold(struct flow *flow)
{
    for (size_t i = 0; i < flow->count; i++)
        if (!window_hold(&flow->memory->window, &flow->samples[i], false))
            flow_run_out_of_memory(flow);
    flow->count = 0;
    if (flow->memory->window.samples.count >= 2 * WINDOW_SAMPLES)
        memory_close_window(flow);
}

static inline void add_access(struct flow *flow, uint64_t ip, struct access_traits traits,
                              struct term address)
{
    struct window *window = &flow->memory->window;
    if (UNLIKELY(flow->keeps_history)) {
        struct sample_detail detail = {0};
        flow_history(flow, ip, &detail);
        if (!window_hold(window, &(struct sample){.detail = &detail}, true))
            flow_run_out_of_memory(flow);
    }
    window->accesses[window->count++] = (struct waiting_access){ip, flow->now.time, address.offset,
                                                                address.unknown, .traits = traits};
}

static inline void execute(struct flow *flow, struct address_tracker *tracker, uint64_t ip,
                           const struct listed_insn *listed)
{
    struct flow_memory *memory = flow->memory;
    struct term addresses[INSN_MAX_ACCESSES];
    address_tracker_step(tracker, &listed->tracked, flow->now.time, addresses);
    for (unsigned left = listed->explicit_accesses; left; left &= left - 1) {
        unsigned i = (unsigned)__builtin_ctz(left);
        if (UNLIKELY(ip == memory->announced_ip))
            memory->announced_ip = 0;
        else
            add_access(flow, ip, listed->traits[i], addresses[i]);
    }
}

/* Makes ready for LISTED_AT_ONCE instructions, from the one at `ip`. */
static inline struct address_tracker *take_up(struct flow *flow, uint64_t ip)
{
    struct flow_memory *memory = flow->memory;
    if (UNLIKELY(flow->count))
        flow_memory_hold(flow);
    if (UNLIKELY(memory_is_filled(memory, 1)))
        memory_close_window(flow);
    if (UNLIKELY(flow->now.in_kernel)) {
        continuity_keep_to_one_runner(flow);
        if (ip != memory->next_kernel_ip || !ip) {
            address_tracker_start(&memory->kernel);
            memory->cycles = flow->now.cycles;
        }
        return &memory->kernel;
    }
    if (UNLIKELY(ip != memory->next_ip || !ip || memory->is_suspended ||
                 !memory_has_same_runner(flow)))
        continuity_take_up(flow, ip);
    return &memory->user;
}

/* Runs the instructions that begin from `ip` to before `until`. */
static inline void run_listing(struct flow *flow, const struct listing *listing, uint64_t ip,
                               uint64_t until)
{
    struct flow_memory *memory = flow->memory;
    uint64_t *expected = flow->now.in_kernel ? &memory->next_kernel_ip : &memory->next_ip;
    const struct listed_insn *listed = listing->insns, *end = listed + listing->count;
    struct address_tracker *tracker = take_up(flow, ip);
    while (listed < end && listed->ip < ip)
        listed++;
    for (; listed < end && listed->ip < until; listed++) {
        if (UNLIKELY(listed->starts_part)) {
            *expected = listed->tracked.insn.length ? listed->ip : 0;
            take_up(flow, listed->ip);
        }
        execute(flow, tracker, listed->ip, listed);
    }
    *expected = until;
}

bool flow_memory_is_idle(const struct flow *flow)
{
    const struct time_stretch *stretch = &flow->memory->stretch;
    return !flow->memory->has_stint && !stretch_is_followed(stretch, flow->now.time);
}

uint64_t flow_memory_idle_until(const struct flow *flow)
{
    const struct time_stretch *stretch = &flow->memory->stretch;
    return flow->now.time > stretch->followed_last ? UINT64_MAX : stretch->followed_from;
}

void flow_memory_run(struct flow *flow, const struct flow_range *range, uint64_t ip,
                     uint64_t next_ip)
{
    struct flow_memory *memory = flow->memory;
    bool in_kernel = flow->now.in_kernel;
    if (UNLIKELY(!stretch_is_followed(&memory->stretch, flow->now.time))) {
        if (memory->has_stint)
            flow_memory_break(flow, BREAK_IN_THREAD);
        memory->next_kernel_ip = 0;
        return;
    }
    if (UNLIKELY(!range->code)) {
        memory->is_suspended &= in_kernel;
        *(in_kernel ? &memory->next_kernel_ip : &memory->next_ip) = 0;
        return;
    }
    const struct listing *listing = listings_get(&memory->listings, &flow->now, range);
    if (!listing) {
        flow_run_out_of_memory(flow);
        return;
    }
    if (UNLIKELY(flow->now.time >= memory->watch.from) && !in_kernel) {
        take_up(flow, ip);
        uint64_t watched = registers_watched_place(flow, ip, next_ip);
        if (watched) {
            run_listing(flow, listing, ip, watched);
            registers_note_pass(memory);
            ip = watched;
        }
    }
    run_listing(flow, listing, ip, next_ip);
    if (flow->plan->times_accesses && flow->now.cycles != memory->cycles &&
        next_ip == range->start + range->size) {
        window_spend(&memory->window, flow->now.cycles - memory->cycles);
        memory->cycles = flow->now.cycles;
    }
}

void flow_announce_address(struct flow *flow, uint64_t ip, const uint8_t *code, size_t size,
                           uint64_t address)
{
    if (!flow_wants_code(flow))
        return;
    flow_memory_hold(flow);
    continuity_keep_to_one_runner(flow);
    if (memory_is_filled(flow->memory, 1))
        memory_close_window(flow);
    struct insn insn = {0};
    for (size_t step = 0, offset = 0;
         step < FARTHEST_ANNOUNCED && offset < size && insn.flow == FLOW_NEXT &&
         insn_decode(flow->plan->arch, code + offset, size - offset, ip + offset, &insn);
         step++, offset += insn.length) {
        for (unsigned i = 0; i < insn.access_count; i++) {
            if (insn.accesses[i].implicit)
                continue;
            flow->memory->announced_ip = ip + offset;
            struct access_traits traits =
                access_traits_of(&insn, i, PLACE_ELSEWHERE, flow->now.in_kernel);
            traits.is_certain = true;
            add_access(flow, ip + offset, traits, term_constant(address));
            return;
        }
    }
    /* It may as well have been a store, so a clean verdict cannot rest on it. */
    flow->sink->counts.unresolved += stretch_holds(&flow->memory->stretch, flow->now.time);
    insn = (struct insn){.accesses = {{.address = {REGISTER_NONE, REGISTER_NONE}, .reads = true}}};
    add_access(flow, ip, access_traits_of(&insn, 0, PLACE_ELSEWHERE, flow->now.in_kernel),
               term_constant(address));
}
