#include <stdio.h>
#include <stdlib.h>

#include "synth/flow/clues.h"
#include "synth/flow/flow.h"

static struct event_attr base_attr(const struct itrace *itrace, const struct flow_traits *traits)
{
    const uint64_t inherited = ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV |
                               ATTR_EXCLUDE_HOST | ATTR_EXCLUDE_GUEST | ATTR_SAMPLE_ID_ALL;
    struct event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD,
        .flags = traits->traced ? traits->traced->flags & inherited : 0,
    };
    if (traits->has_time)
        attr.sample_type |= PERF_SAMPLE_TIME;
    if (traits->has_cpu)
        attr.sample_type |= PERF_SAMPLE_CPU;
    if (itrace_has(itrace, 'g'))
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (itrace_has(itrace, 'l'))
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    return attr;
}

/* Named as perf names a hardware event, with the modes that it covers: "branches:u". */
static bool add_hardware_event(struct recording *recording, const char *name,
                               struct event_attr attr, uint64_t config, uint16_t *index,
                               struct error *error)
{
    uint64_t flags = attr.flags;
    bool has_modes = flags & (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV);
    bool has_place = (flags & ATTR_EXCLUDE_HOST) || !!(flags & ATTR_EXCLUDE_GUEST) == has_modes;
    char full[64];
    snprintf(full, sizeof full, "%s%s%s%s%s%s%s", name, has_modes || has_place ? ":" : "",
             has_modes && !(flags & ATTR_EXCLUDE_KERNEL) ? "k" : "",
             has_modes && !(flags & ATTR_EXCLUDE_USER) ? "u" : "",
             has_modes && !(flags & ATTR_EXCLUDE_HV) ? "h" : "",
             has_place && !(flags & ATTR_EXCLUDE_HOST) ? "H" : "",
             has_place && !(flags & ATTR_EXCLUDE_GUEST) ? "G" : "");
    attr.config = config;
    return recording_add_event(recording, full, &attr, index, error);
}

uint16_t flow_branch_filter(const struct itrace *itrace)
{
    uint16_t filter = 0;
    if (itrace_has(itrace, 'c'))
        filter |= BRANCH_CALL | BRANCH_ASYNC | BRANCH_TRACE_END;
    if (itrace_has(itrace, 'r'))
        filter |= BRANCH_RETURN | BRANCH_TRACE_BEGIN;
    return filter ? filter : UINT16_MAX;
}

static bool add_branches(struct flow_plan *plan, struct recording *recording, struct error *error)
{
    plan->branch_filter = flow_branch_filter(&plan->itrace);
    struct event_attr attr = plan->attr;
    attr.sample_type &= ~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK);
    attr.sample_type |= PERF_SAMPLE_ADDR;
    plan->kinds |= BIT(SAMPLE_BRANCH);
    return add_hardware_event(recording, "branches", attr, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
                              &plan->branches_event, error);
}

static bool add_periodic(struct flow_plan *plan, struct recording *recording, bool has_cycles,
                         struct error *error)
{
    struct itrace *itrace = &plan->itrace;
    if (!itrace->period) {
        itrace->period = 1;
        itrace->unit = ITRACE_INSTRUCTIONS;
    }
    struct event_attr attr = plan->attr;
    attr.period = itrace->period;
    if (itrace_has(itrace, 'i')) {
        plan->kinds |= BIT(SAMPLE_INSTRUCTION);
        plan->needs_history |= itrace->period > 1 || itrace->unit != ITRACE_INSTRUCTIONS;
        if (!add_hardware_event(recording, "instructions", attr, PERF_COUNT_HW_INSTRUCTIONS,
                                &plan->instructions_event, error))
            return false;
    }
    if (!itrace_has(itrace, 'y') || !has_cycles)
        return true;
    plan->kinds |= BIT(SAMPLE_CYCLES);
    plan->needs_history = true;
    return add_hardware_event(recording, "cycles", attr, PERF_COUNT_HW_CPU_CYCLES,
                              &plan->cycles_event, error);
}

static bool add_memory(struct flow_plan *plan, struct recording *recording,
                       const struct flow_traits *traits, struct error *error)
{
    plan->recording = recording;
    VEC_EACH (event, &recording->file->events)
        plan->knows_switches |= (event->attr.flags & ATTR_CONTEXT_SWITCH) != 0;
    plan->times_accesses = traits->has_cycle_packets;
    if (!(plan->clues = calloc(1, sizeof *plan->clues)))
        return FAIL_MEMORY(error);
    if (traits->has_time && !traits->estimates_time &&
        !traced_ticks_list(&plan->clues->ticks, recording->file, traits->has_fine_time, error))
        return false;
    plan->has_ticks = plan->clues->ticks.interrupts.count || plan->clues->ticks.precise.count;
    plan->clues->stretches.one_in = 1;
    struct event_attr attr = plan->attr;
    attr.config = PERF_COUNT_HW_CACHE_REFERENCES;
    attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
    plan->kinds |= BIT(SAMPLE_MEMORY);
    return recording_add_event(recording, "memory", &attr, &plan->memory_event, error);
}

bool flow_plan_create(struct flow_plan *plan, struct recording *recording,
                      const struct flow_traits *traits, struct error *error)
{
    const struct itrace *itrace = &recording->itrace;
    *plan = (struct flow_plan){
        .itrace = *itrace,
        .arch = traits->arch,
        .attr = base_attr(itrace, traits),
        .kinds = itrace_has(itrace, 'e') ? BIT(SAMPLE_ERROR) : 0,
        .needs_history = itrace_has(itrace, 'g') || itrace_has(itrace, 'l'),
    };
    if (!traits->has_no_flow &&
        ((itrace_has(itrace, 'b') && !add_branches(plan, recording, error)) ||
         !add_periodic(plan, recording, traits->has_cycles, error)))
        return false;
    /* A plain `script` or `inject` of a flow trace should not drown in accesses. */
    bool wants_memory =
        itrace_has(itrace, 'M') && (itrace->is_explicit || itrace->letters == itrace_bit('M'));
    return !wants_memory || add_memory(plan, recording, traits, error);
}
