#include "synth/timer/spin/round.h"

#define DETOUR_LOAD BIT(63)

enum {
    /* One to forget what came before, and two to compare. */
    SETTLING_LAPS = 2,
    LONGEST_DETOUR = 120,
};

static bool is_branch(const struct idle_node *node)
{
    return node->item.insn.flow == FLOW_CONDITIONAL;
}

static bool lay_out(struct round_trial *trial, const struct idle_round *round)
{
    size_t first = 0;
    while (first < round->count && trial->graph->nodes[round->steps[first].node].call)
        first++;
    trial->count = round->count;
    trial->tick = (round->count - first) % round->count;
    unsigned loads = 0;
    for (size_t i = 0; i < round->count; i++) {
        struct round_step at = round->steps[(first + i) % round->count];
        struct tried_step *step = &trial->steps[i];
        *step = (struct tried_step){&trial->graph->nodes[at.node], .is_taken = at.is_taken};
        const struct insn *insn = &step->node->item.insn;
        if (insn->access_count && insn->accesses[0].reads && !insn->accesses[0].implicit)
            step->bit = loads < 64 ? BIT(loads++) : 0;
        trial->pauses |= insn->is_pause || step->node->yields;
        trial->is_atomic |=
            insn->access_count && insn->accesses[0].atomic && insn->accesses[0].reads &&
            insn->accesses[0].address.base != insn_stack_register(trial->machine.arch);
    }
    return first < round->count && loads && loads < 64;
}

/* A back-off may compute what it likes; elsewhere that is the loop's work. */
static bool may_vary(const struct round_trial *trial, const struct frozen_effect *effect)
{
    return effect->only_counts || trial->pauses || trial->is_atomic;
}

static bool run_step(struct round_trial *trial, struct tried_step *step)
{
    return frozen_execute(&trial->machine, step->node, step->bit, &step->effect) &&
           (!is_branch(step->node) || frozen_take(&trial->machine, &step->effect.test,
                                                  step->node->item.insn.condition, step->is_taken));
}

/* The first lap starts with nothing in the registers, so what it finds means nothing. */
static bool run_lap(struct round_trial *trial, int lap)
{
    trial->machine.clock++;
    for (struct tried_step *step = trial->steps; step < trial->steps + trial->count; step++) {
        uint64_t print = step->effect.print, address = step->effect.address.print;
        if (!run_step(trial, step) && lap)
            return false;
        if (lap < SETTLING_LAPS)
            continue;
        step->varies = step->effect.print != print;
        trial->counts |= step->varies;
        trial->shared |= step->effect.load == LOADS_SHARED ? step->bit : 0;
        if (step->effect.address.print != address ||
            (step->varies && !may_vary(trial, &step->effect)))
            return false;
    }
    return true;
}

static struct tried_step *step_at(struct round_trial *trial, const struct idle_node *node)
{
    for (size_t i = 0; i < trial->count; i++)
        if (trial->steps[i].node == node)
            return &trial->steps[i];
    return NULL;
}

static uint64_t loads_at(const struct round_trial *trial, uint64_t address)
{
    uint64_t loads = 0;
    for (size_t i = 0; i < trial->count; i++)
        loads |= trial->steps[i].effect.address.print == address ? trial->steps[i].bit : 0;
    return loads;
}

/*
 * Follows the other way of a branch. It leaves if it comes to work, or to a decision that the round
 * does not make. If it comes back with something changed, that is an inner loop. False if that loop
 * does work.
 */
static bool take_detour(struct round_trial *trial, struct tried_step *branch)
{
    uint8_t at = branch->node->next[!branch->is_taken];
    uint64_t scanned = 0, tried = 0;
    bool computes = false;
    for (int length = 0; length < LONGEST_DETOUR; length++) {
        const struct idle_node *node = at == NO_NODE ? NULL : &trial->graph->nodes[at];
        const struct tried_step *usual = node == branch->node ? branch : step_at(trial, node);
        struct frozen_effect effect;
        branch->leaves = !node || !frozen_execute(&trial->machine, node,
                                                  usual ? usual->bit : DETOUR_LOAD, &effect);
        if (branch->leaves)
            return true;
        if (node->item.insn.access_count && node->item.insn.accesses[0].atomic)
            tried |= loads_at(trial, effect.address.print);
        trial->taken |= effect.test.flags.loads & DETOUR_LOAD ? tried : 0;
        bool differs = usual && !usual->varies && effect.print != usual->effect.print;
        if (differs && effect.load == LOADS_SHARED &&
            effect.address.print != usual->effect.address.print)
            scanned |= usual->bit;
        computes |= differs && !may_vary(trial, &effect);
        if (node == branch->node) {
            branch->repeats = differs;
            break;
        }
        bool is_taken = false;
        if (is_branch(node) &&
            !frozen_decides(&effect.test, node->item.insn.condition, &is_taken)) {
            /* A function that returns what it saw as a constant lets its caller decide. */
            branch->leaves = !usual || (differs && !effect.test.flags.loads && branch->node->call);
            if (branch->leaves)
                return true;
            is_taken = usual->is_taken;
        }
        at = node->next[is_taken];
    }
    trial->has_inner_loop |= branch->repeats;
    trial->scanned |= branch->repeats ? scanned : 0;
    return !(branch->repeats && computes);
}

static bool try_branches(struct round_trial *trial)
{
    for (struct tried_step *step = trial->steps; step < trial->steps + trial->count; step++) {
        if (is_branch(step->node)) {
            struct frozen_state state = trial->machine.now;
            uint8_t condition = step->node->item.insn.condition;
            frozen_execute(&trial->machine, step->node, 0, &step->effect);
            step->is_forced = frozen_decides(&step->effect.test, condition, &(bool){0});
            frozen_take(&trial->machine, &step->effect.test, condition, !step->is_taken);
            if (!step->is_forced && !take_detour(trial, step))
                return false;
            trial->machine.now = state;
        }
        if (!run_step(trial, step))
            return false;
    }
    return true;
}

static bool find_polls(struct round_trial *trial)
{
    uint64_t used = 0, awaited = 0, in_frame = 0, exchanges = 0;
    for (const struct tried_step *step = trial->steps; step < trial->steps + trial->count; step++) {
        uint64_t alike = loads_at(trial, step->effect.address.print);
        /*
         * An atomic that builds on what was read is an update, tried until it succeeds. Two at one
         * address take a lock and release it.
         */
        if ((step->effect.offered & alike) ||
            (step->node->item.insn.exchange && (exchanges & alike)))
            return false;
        exchanges |= step->node->item.insn.exchange ? step->bit : 0;
        used |= step->effect.address.loads | step->effect.test.flags.loads;
        /* A load that keeps no value does no work; the JVM polls for safepoints so. */
        used |= step->node->item.insn.comparison.bits ? step->bit : 0;
        awaited |= step->leaves && !step->varies ? step->effect.test.flags.loads : 0;
        in_frame |= step->effect.load == LOADS_FRAME ? step->bit : 0;
    }
    /* A flag may be on the waiter's own stack, but so are the variables of unoptimised code. */
    trial->polled = awaited & (trial->scanned  ? trial->scanned
                               : trial->shared ? trial->shared
                                               : in_frame);
    return trial->polled && !(trial->shared & ~used) && !(trial->scanned & ~awaited);
}

bool round_is_spin(struct round_trial *trial, const struct idle_graph *graph,
                   const struct idle_round *round, enum arch arch, bool has_frame_pointer)
{
    trial->graph = graph;
    trial->shared = trial->scanned = trial->polled = trial->taken = 0;
    trial->pauses = trial->is_atomic = trial->counts = trial->has_inner_loop = false;
    frozen_start(&trial->machine, arch, has_frame_pointer);
    if (!lay_out(trial, round))
        return false;
    for (int lap = 0; lap <= SETTLING_LAPS; lap++)
        if (!run_lap(trial, lap))
            return false;
    return try_branches(trial) && find_polls(trial);
}

void round_follow_tick(struct round_trial *trial)
{
    trial->machine.polled = trial->polled & trial->shared;
    for (size_t i = 0; i < trial->tick + trial->count; i++) {
        if (i == trial->tick)
            frozen_mark_tick(&trial->machine);
        run_step(trial, &trial->steps[i % trial->count]);
    }
}
