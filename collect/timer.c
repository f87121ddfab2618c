/* The source that needs no PMU: a timer interrupts the program and takes its registers. */
#include <string.h>

#include "collect/source.h"

enum {
    /* Primes, so that samples do not keep step with the kernel's tick or a program's timers. */
    LAUNCH_FREQUENCY = 3203,
    /* An interrupt costs a server, with its large working set, twice what it costs a tight loop. */
    ATTACH_FREQUENCY = 997,
    /* It never ends, and the analysis takes its CPU time from the same machine. */
    LIVE_FREQUENCY = 499,
};

static bool timer_probe(const struct system *system, const struct record_request *request,
                        struct error *error)
{
    (void)request;
    if (!general_registers(system->arch))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the timer source decodes only x86-64 and AArch64 instructions; record with "
                    "`perf c2c record` and report on that file");
    return true;
}

static bool names_event(const struct record_request *request, const char *name)
{
    VEC_EACH (text, &request->events)
        if (strcmp(*text, name) == 0)
            return true;
    return false;
}

static bool plan_ticks(const struct system *system, const struct record_request *request,
                       bool tries_kernel, struct event_plan *plan, struct error *error)
{
    VEC_EACH (text, &request->events)
        if (strcmp(*text, "cpu-clock") != 0 && strcmp(*text, "cpu-clock:u") != 0 &&
            strcmp(*text, "cpu-clock:k") != 0)
            return FAIL(error, ERROR_USAGE,
                        "the timer source has only its own event; leave out -e");
    if (request->load_latency || request->period || request->branch_stack ||
        request->interrupt_registers)
        warnings_add(&plan->warnings,
                     "The timer source ignores --ldlat, --count, --branch-any and --intr-regs.");
    uint64_t usual = request->is_live                   ? LIVE_FREQUENCY
                     : request_records_program(request) ? LAUNCH_FREQUENCY
                                                        : ATTACH_FREQUENCY;
    if (!plan_add_ticks(plan, system, request, usual, error))
        return false;
    bool asks_user = request->all_user || names_event(request, "cpu-clock:u");
    bool asks_kernel = request->all_kernel || names_event(request, "cpu-clock:k");
    if (asks_kernel || (tries_kernel && !asks_user))
        plan_tick_in_kernel(plan->events.items, asks_kernel && !asks_user);
    plan->kernel_is_unasked = !asks_kernel;
    return true;
}

static bool timer_plan(const struct system *system, const struct record_request *request,
                       struct event_plan *plan, struct error *error)
{
    return plan_ticks(system, request, true, plan, error);
}

/* For those who may not see the kernel. */
static bool timer_plainer_plan(const struct system *system, const struct record_request *request,
                               struct event_plan *plan, struct error *error)
{
    return plan_ticks(system, request, false, plan, error);
}

const struct collect_source timer_collect_source = {
    .name = "timer",
    .gives = "accesses inferred from timer samples, on any machine",
    .pmu = "cpu-clock",
    .automatic = true,
    .slows_switches = true,
    .probe = timer_probe,
    .plan = timer_plan,
    .plainer_plan = timer_plainer_plan,
};
