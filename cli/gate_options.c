#include "cli/gate_options.h"

#include "c2c/compare/gate.h"
#include "cli/console.h"

enum {
    MOST_NAMED = 20,
};

#define VALUE(member) offsetof(struct gate_options, member)

const struct option_spec gate_option_specs[] = {
    {"fail-on", 0, OPTION_TEXT_LIST, VALUE(rules), "false-sharing|true-sharing|any|lock-wait",
     "Exit with 1 if there is such a finding; with :PERCENT, only one that has that share of the "
     "cost. any is any finding, and no wait. Exit with 3 if a blind spot could hide one"},
    {"accept", 0, OPTION_TEXT_LIST, VALUE(accepted), "NAME",
     "Let the finding or wait with this name or id pass"},
    {"accept-file", 0, OPTION_TEXT_FILES, VALUE(accepted_files), "FILE",
     "The same for each line of FILE; # starts a comment line"},
    {0},
};

static bool make_gate(const struct gate_options *options, struct gate *gate)
{
    struct error error;
    bool ok = true;
    for (size_t i = 0; ok && i < options->accepted_files.count; i++)
        ok = gate_accept_lines(gate, buffer_text(&options->accepted_files.items[i].text), &error);
    for (size_t i = 0; ok && i < options->rules.count; i++)
        ok = gate_add_rules(gate, options->rules.items[i], &error);
    for (size_t i = 0; ok && i < options->accepted.count; i++)
        ok = gate_accept(gate, options->accepted.items[i], &error);
    if (!ok)
        console_fail("%s", error.message);
    return ok;
}

bool gate_options_check(const struct gate_options *options)
{
    struct gate gate = {0};
    bool ok = make_gate(options, &gate);
    gate_free(&gate);
    return ok;
}

/* Such a name is mistyped, or its finding was fixed or renamed. */
static void tell_of_unused(struct gate *gate, const struct analysis *analysis)
{
    VEC_EACH (finding, &analysis->findings) {
        gate_mark_used(gate, finding->name);
        gate_mark_used(gate, finding->id);
    }
    VEC_EACH (gist, &analysis->below_floor) {
        gate_mark_used(gate, gist->name);
        gate_mark_used(gate, gist->id);
    }
    const wait_span lists[] = {analysis->waits, analysis->minor_waits};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        VEC_EACH (wait, &lists[i]) {
            gate_mark_used(gate, wait->name);
            gate_mark_used(gate, wait->id);
        }
    }
    size_t unused = 0;
    for (size_t i = 0; i < gate->accepted.count; i++) {
        const struct acceptance *entry = table_at(&gate->accepted, i);
        if (!entry->is_used && unused++ < MOST_NAMED)
            console_note("--accept: '%s' matches no finding of this report", entry->name);
    }
    if (unused > MOST_NAMED)
        console_note("--accept: nor do %zu more", unused - MOST_NAMED);
}

static int apply(const struct gate *gate, const struct analysis *analysis)
{
    struct gate_result result = gate_apply(gate, analysis);
    size_t stopped = 0;
    VEC_EACH (finding, &analysis->findings) {
        struct gist gist = finding_gist(finding);
        if (gate_stops(gate, &gist) && stopped++ < MOST_NAMED)
            console_note("--fail-on: %s, %.1f%% of the cost: %s", verdict_name(finding->verdict),
                         100 * finding->share, finding->name);
    }
    const wait_span lists[] = {analysis->waits, analysis->minor_waits};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_EACH (wait, &lists[i])
            if (gate_stops_wait(gate, wait, i == 0) && stopped++ < MOST_NAMED)
                console_note("--fail-on: lock-wait, %.1f%% of thread time: %s", 100 * wait->share,
                             wait->name);
    if (stopped > MOST_NAMED)
        console_note("--fail-on: and %zu more", stopped - MOST_NAMED);
    if (result.share_below_floor > 0)
        console_note("--fail-on: findings too small to list add up to %.1f%% of the cost; "
                     "--show-all lists them",
                     100 * result.share_below_floor);
    if (result.is_failed)
        return EXIT_FOUND;
    if (result.lacks_waits)
        console_note("--fail-on: %s", analysis->why_waits_unknown);
    if (result.blind_spot)
        console_note(
            "--fail-on: this recording could not have shown contention of up to %.1f%%. %s %s",
            100 * result.blind_spot->could_hold, result.blind_spot->cause,
            result.blind_spot->remedy);
    else if (result.unclear_share > 0)
        console_note(
            "--fail-on: %.1f%% of the cost is contention of a kind that the samples do not "
            "tell. Record for longer.",
            100 * result.unclear_share);
    return result.lacks_waits || result.blind_spot || result.unclear_share > 0 ? EXIT_BLIND
                                                                               : EXIT_DONE;
}

int gate_status(const struct gate_options *options, const struct analysis *analysis)
{
    if (!options->rules.count) {
        if (options->accepted.count || options->accepted_files.count)
            console_note("--accept and --accept-file do nothing without --fail-on");
        return EXIT_DONE;
    }
    struct gate gate = {0};
    int status = EXIT_TROUBLE;
    if (make_gate(options, &gate)) {
        tell_of_unused(&gate, analysis);
        status = apply(&gate, analysis);
    }
    gate_free(&gate);
    return status;
}
