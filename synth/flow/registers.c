/* M: ties samples with registers to the trace, and learns from them. */
#include "synth/flow/follower.h"

enum {
    /* How far a precise sample's time may be from the trace's time for its instruction. */
    PRECISE_DOUBT_NS = 8000,
};

/* A repeated instruction is interrupted half-way, with some registers as neither end has them. */
static uint32_t unfinished_registers(const struct flow *flow, uint64_t ip)
{
    uint8_t code[INSN_MAX_LENGTH];
    struct insn insn;
    size_t size = machine_read_code(flow->plan->recording->machine, flow->memory->window.who.pid,
                                    flow->now.time, ip, code, sizeof code);
    return insn_decode(flow->plan->arch, code, size, ip, &insn) && insn.repeats ? insn.written : 0;
}

static bool sampled_value(const struct registers *registers, unsigned reg, uint64_t *value)
{
    return register_value(registers, reg, value) && *value != REMOVED_WORD;
}

static void learn_registers(struct flow_memory *memory, const struct registers *registers,
                            uint32_t ignored)
{
    uint32_t wanted = (uint32_t)address_tracker_operands(memory->user.arch) & ~ignored;
    for (; wanted; wanted &= wanted - 1) {
        struct tracked_fact fact = {.reg = (uint8_t)__builtin_ctz(wanted)};
        if (sampled_value(registers, fact.reg, &fact.value.offset))
            address_tracker_learn(&memory->user, &fact);
    }
}

static void draw_conclusions(struct flow *flow)
{
    struct flow_memory *memory = flow->memory;
    if (memory->unknowns.has_conflict || memory_is_filled(memory, 2)) {
        memory_close_window(flow);
        return;
    }
    unknowns_solve(&memory->unknowns, memory->solved, NULL);
    address_tracker_settle(&memory->user);
    memory->solved = memory->unknowns.count;
}

static void take_registers(struct flow *flow, const struct registers *registers, struct bytes stack)
{
    struct flow_memory *memory = flow->memory;
    uint32_t ignored = unfinished_registers(flow, memory->next_ip);
    uint64_t sp;
    learn_registers(memory, registers, ignored);
    if (sampled_value(registers, insn_stack_register(flow->plan->arch), &sp))
        address_tracker_read_stack(&memory->user, sp, stack.bytes, stack.size, REMOVED_WORD);
    draw_conclusions(flow);
    /* Again, in case a conflict has made it forget everything. */
    learn_registers(memory, registers, ignored);
}

void flow_tell_registers(struct flow *flow, uint64_t ip, const struct registers *registers)
{
    const struct flow_memory *memory = flow->memory;
    if (flow_wants_code(flow) && memory->has_stint && !memory->is_suspended &&
        ip == memory->next_ip && ip)
        take_registers(flow, registers, (struct bytes){0});
}

static bool read_tick(struct flow *flow, const struct traced_tick *tick, struct perf_sample *sample)
{
    struct flow_memory *memory = flow->memory;
    flow->has_failed = flow->has_failed || !traced_ticks_read(&memory->clues->ticks, tick,
                                                              memory->record, sample, flow->error);
    return !flow->has_failed;
}

void registers_take_tick(struct flow *flow, uint64_t until)
{
    struct flow_memory *memory = flow->memory;
    const struct traced_stint *stint = &memory->stint;
    const struct traced_tick *tick = traced_ticks_find(
        &memory->clues->ticks, &(struct excursion){memory->next_ip, stint->end_time, until,
                                                   stint->key.tid, stint->key.cpu});
    struct perf_sample sample;
    if (!tick || tick == memory->last_tick || !read_tick(flow, tick, &sample))
        return;
    memory->last_tick = tick;
    if (memory->gathered)
        memory->gathered->tied_ticks += stretch_holds(&memory->stretch, tick->time);
    take_registers(
        flow, sample.user_registers.mask ? &sample.user_registers : &sample.interrupt_registers,
        sample.user_stack);
}

void registers_watch_next(struct flow *flow)
{
    struct precise_watch *watch = &flow->memory->watch;
    watch->tick =
        traced_ticks_next_precise(&flow->memory->clues->ticks, flow->memory->stint.key.tid,
                                  add_saturating(flow->now.time, PRECISE_DOUBT_NS));
    watch->from = watch->tick ? watch->tick->time - PRECISE_DOUBT_NS : UINT64_MAX;
    watch->passes = 0;
}

void registers_note_pass(struct flow_memory *memory)
{
    struct precise_watch *watch = &memory->watch;
    const struct term *now = memory->user.operands;
    if (!watch->passes++) {
        memcpy(watch->registers, now, sizeof watch->registers);
        watch->alike = (uint32_t)address_tracker_operands(memory->user.arch);
    }
    for (uint32_t left = watch->alike; left; left &= left - 1) {
        unsigned reg = (unsigned)__builtin_ctz(left);
        if (!term_equals(watch->registers[reg], now[reg]))
            watch->alike &= ~(1u << reg);
    }
}

/* Whichever pass was sampled, these registers were the same. */
static void end_watch(struct flow *flow)
{
    struct flow_memory *memory = flow->memory;
    const struct precise_watch *watch = &memory->watch;
    struct perf_sample sample;
    uint64_t value;
    if (!watch->passes || !read_tick(flow, watch->tick, &sample))
        return;
    for (uint32_t left = watch->alike & ~unfinished_registers(flow, watch->tick->ip); left;
         left &= left - 1) {
        unsigned reg = (unsigned)__builtin_ctz(left);
        if (sampled_value(&sample.interrupt_registers, reg, &value))
            unknowns_learn(&memory->unknowns, watch->registers[reg], value);
    }
    draw_conclusions(flow);
}

uint64_t registers_watched_place(struct flow *flow, uint64_t ip, uint64_t next_ip)
{
    const struct precise_watch *watch = &flow->memory->watch;
    if (watch->tick && flow->now.time > add_saturating(watch->tick->time, PRECISE_DOUBT_NS)) {
        end_watch(flow);
        registers_watch_next(flow);
    }
    if (!watch->tick || flow->now.time < watch->from || watch->tick->ip - ip >= next_ip - ip)
        return 0;
    return watch->tick->ip + watch->tick->follows_instruction;
}
