#include "cli/gate_options.h"

#include "c2c/gate.h"
#include "cli/console.h"

enum {
    MOST_NAMED = 20,
};

#define VALUE(member) offsetof(struct gate_options, member)

const struct option_spec gate_option_specs[] = {
    {"fail-on", 0, OPTION_TEXT_LIST, VALUE(rules), "false-sharing|true-sharing|any",
     "Exit with 1 if there is such a finding; with :PERCENT, only one that has that share of the "
     "cost. Exit with 3 if the recording could not have shown one"},
    {"accept", 0, OPTION_TEXT_LIST, VALUE(accepted), "NAME",
     "Let the finding with this name or id pass"},
    {"accept-file", 0, OPTION_PATH, VALUE(accepted_file), "FILE",
     "The same for each line of FILE; # starts a comment line"},
    {0},
};

static bool make_gate(const struct gate_options *options, struct gate *gate)
{
    struct error error;
    bool ok = !options->accepted_file || gate_accept_file(gate, options->accepted_file, &error);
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

static int apply(const struct gate *gate, const struct analysis *analysis)
{
    if (!analysis->is_conclusive) {
        console_note("--fail-on: this recording could not have shown contention. %s",
                     analysis->why_inconclusive);
        return EXIT_BLIND;
    }
    size_t stopped = 0;
    VEC_EACH (finding, &analysis->findings)
        if (gate_stops(gate, finding) && stopped++ < MOST_NAMED)
            console_note("--fail-on: %s, %.1f%% of the cost: %s", verdict_name(finding->verdict),
                         100 * finding->share, finding->name);
    if (stopped > MOST_NAMED)
        console_note("--fail-on: and %zu more", stopped - MOST_NAMED);
    return stopped ? EXIT_FOUND : EXIT_DONE;
}

int gate_status(const struct gate_options *options, const struct analysis *analysis)
{
    if (!options->rules.count)
        return EXIT_DONE;
    struct gate gate = {0};
    int status = make_gate(options, &gate) ? apply(&gate, analysis) : EXIT_TROUBLE;
    gate_free(&gate);
    return status;
}
