#include "experiment/measure.h"

#include <math.h>

#include "collect/system.h"
#include "experiment/confine.h"
#include "experiment/profile.h"

/* A fair control takes the usual run's CPU time at most; threads that spin may never end. */
static const double LIMIT_FACTOR = 3, LIMIT_SECONDS = 1;
/* A control this much steadier than the usual runs adds next to nothing to the interval. */
static const double STEADIER = 4;

struct measurement {
    struct lab *lab;
    char *const *program;
    size_t most_pairs; /* 0 leaves it to our patience */
    /* Hyperthreads slow each other whatever they share, which the control would count as saved. */
    cpu_set_t cores;
    bool has_hyperthreads;
    struct profile_map map;
    struct trial_pair pairs[MOST_PAIRS];
    size_t count;
    struct sampled_run controls[MOST_PAIRS]; /* those that were really run */
    size_t control_count;
    double longest, spent; /* seconds */
    bool has_stalled;
};

static bool run_trial(struct measurement *measurement, bool is_control, struct error *error)
{
    struct lab *lab = measurement->lab;
    struct trial_pair *pair = &measurement->pairs[measurement->count];
    struct sampled_run *trial = is_control ? &pair->control : &pair->usual;
    cpu_set_t one = cpu_in_turn(&measurement->cores, measurement->control_count);
    struct lab_run run = {
        .what = is_control ? "the program, on one CPU," : "the program, when run again,",
        .arguments = measurement->program,
        .request = &(struct record_request){.source = "timer"},
        .cpus = is_control                      ? &one
                : measurement->has_hyperthreads ? &measurement->cores
                                                : NULL,
        .limit = is_control ? LIMIT_FACTOR * measurement->longest + LIMIT_SECONDS : 0,
    };
    lab_tell(lab, true, "run %zu, %s", measurement->count + 1,
             is_control ? "on one CPU" : "as usual");
    if (!lab_run(lab, &run, error))
        return false;
    measurement->spent += run.wall;
    measurement->has_stalled = run.is_over_limit;
    if (run.is_over_limit)
        return true;
    if (!profile_read(&measurement->map, lab->recording, lab->binaries, &lab->arena, trial, error))
        return false;
    if (is_control)
        measurement->controls[measurement->control_count++] = *trial;
    else
        measurement->longest = fmax(measurement->longest, trial->cpu + trial->wall);
    return true;
}

static bool is_out_of_time(const struct measurement *measurement)
{
    return !measurement->most_pairs && measurement->spent > PATIENT_SECONDS;
}

static bool is_control_known(const struct measurement *measurement)
{
    if (measurement->control_count && is_out_of_time(measurement))
        return true;
    double usual[MOST_PAIRS] = {0}, control[MOST_PAIRS] = {0};
    for (size_t i = 0; i < measurement->count; i++)
        usual[i] = measurement->pairs[i].usual.cpu;
    for (size_t i = 0; i < measurement->control_count; i++)
        control[i] = measurement->controls[i].cpu;
    return measurement->control_count >= LEAST_PAIRS &&
           STEADIER * standard_deviation(control, measurement->control_count) <
               standard_deviation(usual, measurement->count);
}

/* The control is the slow run, by as many times as there are CPUs, so a known one is reused. */
static bool run_pair(struct measurement *measurement, struct error *error)
{
    if (is_control_known(measurement)) {
        measurement->pairs[measurement->count].control =
            measurement->controls[measurement->count % measurement->control_count];
        return run_trial(measurement, false, error);
    }
    /* The order changes, so that a steady drift cancels. */
    bool control_leads = measurement->count % 2;
    return run_trial(measurement, control_leads, error) &&
           (measurement->has_stalled || run_trial(measurement, !control_leads, error));
}

static bool run_pairs(struct measurement *measurement, struct measured_cost *costs,
                      struct error *error)
{
    const struct cost_map *map = &measurement->map.costs;
    size_t most = measurement->most_pairs ? measurement->most_pairs : USUAL_MEASURED_PAIRS;
    while (measurement->count < most) {
        if (!run_pair(measurement, error))
            return false;
        if (measurement->has_stalled)
            break;
        if (++measurement->count < LEAST_PAIRS)
            continue;
        if (!costs_estimate(map, measurement->pairs, measurement->count, costs))
            return FAIL_MEMORY(error);
        if (is_out_of_time(measurement) || costs_are_settled(costs, map->finding_count))
            break;
    }
    return true;
}

bool measure_costs(struct lab *lab, const struct analysis *analysis, char *const *program,
                   size_t most_pairs, struct measured_cost *costs, struct error *error)
{
    struct measurement measurement = {.lab = lab, .program = program, .most_pairs = most_pairs};
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return FAIL_ERRNO(error, "cannot tell which CPUs may be used");
    measurement.cores = cpus_of_distinct_cores(&allowed, real_system.sysfs);
    measurement.has_hyperthreads = !CPU_EQUAL(&measurement.cores, &allowed);
    bool ok = profile_map_make(analysis, &measurement.map, error) &&
              run_pairs(&measurement, costs, error);
    for (size_t i = 0; measurement.has_stalled && i < analysis->findings.count; i++)
        costs[i] = (struct measured_cost){
            .why_unknown = "On one CPU the program took far too long and was stopped: its threads "
                           "spin while they wait.",
            .pairs = measurement.count};
    profile_map_free(&measurement.map);
    return ok;
}
