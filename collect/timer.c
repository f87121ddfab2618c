/* The source that needs no PMU: a timer interrupts the program and takes its registers. */
#include <string.h>

#include "collect/source.h"

enum {
    /* Primes, so that samples do not keep step with the kernel's tick or a program's timers. */
    LAUNCH_FREQUENCY = 3203,
    /* An interrupt costs a server, with its large working set, twice what it costs a tight loop. */
    ATTACH_FREQUENCY = 997,
};

static bool timer_probe(const struct system *system, const struct record_request *request,
                        struct error *error)
{
    if (request->all_kernel)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "--all-kernel needs a hardware source, since the timer sees only user code. "
                    "Leave it out; `auxc2c doctor` shows what this machine has.");
    if (!general_registers(system->arch))
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the timer source decodes only x86-64 and AArch64 instructions; record with "
                    "`perf c2c record` and report on that file");
    return true;
}

static bool timer_plan(const struct system *system, const struct record_request *request,
                       struct event_plan *plan, struct error *error)
{
    VEC_EACH (text, &request->events)
        if (strcmp(*text, "cpu-clock") != 0 && strcmp(*text, "cpu-clock:u") != 0)
            return FAIL(error, ERROR_USAGE,
                        "the timer source has only its own event; leave out -e");
    if (request->load_latency || request->period || request->branch_stack ||
        request->interrupt_registers)
        warnings_add(&plan->warnings,
                     "The timer source ignores --ldlat, --count, --branch-any and --intr-regs.");
    return plan_add_ticks(plan, system, request,
                          request_records_program(request) && !request->is_live ? LAUNCH_FREQUENCY
                                                                                : ATTACH_FREQUENCY,
                          error);
}

const struct collect_source timer_collect_source = {
    .name = "timer",
    .gives = "accesses inferred from timer samples, on any machine",
    .pmu = "cpu-clock",
    .automatic = true,
    .slows_switches = true,
    .probe = timer_probe,
    .plan = timer_plan,
};
