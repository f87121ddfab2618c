/* Accounts for all of the threads' time: seen and harmless, seen and contended, or a blind spot. */
#pragma once

#include "c2c/analysis.h"
#include "c2c/scan/survey.h"
#include "synth/usage.h"

/* The costs of the lines that were judged. */
struct judged {
    uint64_t contended;
    uint64_t undecided, most_undecided; /* the second: of one name, on lines that are revisited */
    uint64_t probes, contended_probes;  /* with rivals, among those that stand for dropped lines */
};

/* Leaves the words of the blind spots to describe_doubts(). */
void account_for_time(const struct analysis_setup *setup, const struct survey *survey,
                      const struct cpu_usage *usage, const struct judged *judged,
                      struct account *account);
/*
 * Once `blocked` is known. A thread that ran alone hid nothing if the others were seen asleep: on
 * locks, or as workers without work, for `idle` seconds.
 */
void account_for_sleep(const struct survey *survey, double idle, struct account *account);
/* The largest share that a finding could have and yet be hidden, and by which blind spot. */
const struct blind_spot *account_blindest(const struct account *account);
bool account_is_conclusive(const struct account *account);
