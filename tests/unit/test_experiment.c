/* The statistics of `measure` and `fix --build`, on made-up timings whose truth is known. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "experiment/confine.h"
#include "experiment/cost.h"
#include "support/random.h"
#include "support/unit.h"

enum {
    PAIRS = 6,
    REPEATS = 1000,
};

/* Two findings in one function: the first is written, and the second only read. */
struct made_run {
    double written, read, beside, elsewhere, kernel, spinning;
};

struct made_pairs {
    struct trial_pair pairs[PAIRS];
    double times[PAIRS][2][3];
};

static double around_one(uint64_t *seed, double deviation)
{
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (double)random_below(seed, 1000000) / 1e6;
    return exp(sum * deviation);
}

static struct sampled_run trial_of(struct made_run run, bool is_control, double scale,
                                   double *times)
{
    times[0] = scale * run.written;
    times[1] = scale * run.read;
    times[2] = times[0] + times[1] + scale * run.beside;
    double sampled = times[2] + scale * (run.elsewhere + run.spinning),
           cpu = sampled + scale * run.kernel;
    return (struct sampled_run){
        is_control ? cpu : cpu / 2, cpu,       sampled, is_control ? 0 : sampled,
        scale * run.spinning,       times + 2, times,   .tasks = 2};
}

static void make_pairs(struct made_pairs *made, struct made_run usual, struct made_run control,
                       double noise, uint64_t seed)
{
    for (size_t i = 0; i < PAIRS; i++)
        made->pairs[i] = (struct trial_pair){
            trial_of(usual, false, around_one(&seed, noise), made->times[i][0]),
            trial_of(control, true, around_one(&seed, noise), made->times[i][1])};
}

static void estimate_made(const struct made_pairs *made, double written, double read,
                          struct measured_cost *costs)
{
    struct cost_site sites[] = {{0}, {0}};
    struct cost_claim claims[] = {{0, 0, written}, {1, 1, read}};
    struct cost_map map = {2, 1, {sites, 2, 2}, {claims, 2, 2}};
    assert_true(costs_estimate(&map, made->pairs, PAIRS, costs));
}

static void estimate(struct made_run usual, struct made_run control, struct measured_cost *costs)
{
    struct made_pairs made;
    make_pairs(&made, usual, control, 0.005, 1);
    estimate_made(&made, usual.written, usual.read, costs);
}

static void assert_costs(const struct measured_cost *cost, enum worth worth, double share)
{
    assert_int_equal(cost->worth, worth);
    assert_float_equal(cost->cpu_share.value, share, 0.015);
}

static void assert_no_figure(const struct measured_cost *cost, const char *reason)
{
    assert_int_equal(cost->worth, WORTH_UNKNOWN);
    assert_non_null(strstr(cost->why_unknown, reason));
}

static void the_saving_goes_to_the_finding_that_got_faster(void **state)
{
    (void)state;
    struct measured_cost costs[2];
    estimate((struct made_run){0.3, 0.4, 0.1, 0.2}, (struct made_run){0.05, 0.4, 0.1, 0.2}, costs);
    assert_costs(&costs[0], WORTH_FIXING, 0.25);
    assert_costs(&costs[1], WORTH_HARMLESS, 0);
    assert_true(costs_are_settled(costs, 2));
}

static void a_cost_counts_where_it_lands_and_not_if_it_only_moves(void **state)
{
    (void)state;
    struct measured_cost costs[2];
    estimate((struct made_run){0.2, 0.01, 0.7, 0.09}, (struct made_run){0.02, 0.01, 0.2, 0.09},
             costs);
    assert_costs(&costs[0], WORTH_FIXING, 0.68);
    estimate((struct made_run){0.45, 0.01, 0.45, 0.09}, (struct made_run){0, 0.01, 0.9, 0.09},
             costs);
    assert_costs(&costs[0], WORTH_HARMLESS, 0);
}

static void spinning_that_ends_on_one_cpu_is_no_saving(void **state)
{
    (void)state;
    struct measured_cost costs[2];
    estimate((struct made_run){0.3, 0.1, 0.1, 0.1, .spinning = 0.4},
             (struct made_run){0.1, 0.1, 0.1, 0.1}, costs);
    assert_costs(&costs[0], WORTH_FIXING, 0.2);
    assert_true(costs[0].cpu_share.high < 0.25);
}

static void an_unfair_control_gives_no_figure(void **state)
{
    (void)state;
    const struct made_run usual = {0.4, 0.1, 0.1, 0.4}, fair = {0.1, 0.1, 0.1, 0.4};
    struct measured_cost costs[2];
    const struct made_run slower[] = {
        {0.1, 0.1, 2, 0.4}, {0.1, 0.1, 0.1, 0.6}, {0.1, 0.1, 0.1, 0.4, 0.2}};
    for (size_t i = 0; i < COUNT_OF(slower); i++) {
        estimate(usual, slower[i], costs);
        assert_no_figure(costs, "more time");
    }
    estimate(usual, (struct made_run){0.1, 0.1, 0.1, 0.4, .spinning = 0.2}, costs);
    assert_no_figure(costs, "spin");
    estimate(usual, (struct made_run){0.1, 0.1, 0.1, 0.1}, costs);
    assert_no_figure(costs, "other work");
    estimate((struct made_run){0.002, 0.002, 0.9}, (struct made_run){0, 0, 0.3}, costs);
    assert_no_figure(costs, "other work");

    const char *const reasons[] = {"fewer threads", "would not stay", "side by side", "fixed time",
                                   "hardly any time"};
    for (size_t flaw = 0; flaw < COUNT_OF(reasons); flaw++) {
        struct made_pairs made;
        make_pairs(&made, usual, fair, 0.005, 1);
        for (struct trial_pair *pair = made.pairs; pair < made.pairs + PAIRS; pair++) {
            pair->control.tasks -= flaw == 0;
            pair->control.side_by_side = flaw == 1 ? 0.5 : 0;
            pair->usual.side_by_side *= flaw != 2;
            pair->control.wall = flaw == 3 ? pair->usual.wall : pair->control.wall;
            pair->usual.at_site[0] *= flaw != 4;
        }
        estimate_made(&made, usual.written, usual.read, costs);
        assert_no_figure(costs, reasons[flaw]);
    }
}

static void runs_whose_threads_shared_a_cpu_do_not_count(void **state)
{
    (void)state;
    const struct made_run usual = {0.5, 0.1, 0.1, 0.3}, control = {0.1, 0.1, 0.1, 0.3};
    struct made_pairs made;
    struct measured_cost costs[2];
    make_pairs(&made, usual, control, 0.005, 1);
    for (size_t i = 0; i < PAIRS; i += 2)
        made.pairs[i].usual = made.pairs[i].control;
    estimate_made(&made, usual.written, usual.read, costs);
    assert_costs(&costs[0], WORTH_FIXING, 0.4);
    assert_int_equal(costs[0].pairs, PAIRS / 2);
    assert_false(costs_are_settled(costs, 2));
}

static void intervals_hold_the_truth_and_noise_is_not_worth_fixing(void **state)
{
    (void)state;
    const struct made_run usual = {0.5, 0.001, 0.399, 0.1}, control = {0.2, 0.001, 0.399, 0.1};
    unsigned held = 0, alarms = 0;
    for (uint64_t seed = 0; seed < REPEATS; seed++) {
        struct made_pairs made;
        struct measured_cost costs[2];
        make_pairs(&made, usual, control, 0.08, seed << 32);
        estimate_made(&made, usual.written, usual.read, costs);
        held += costs->cpu_share.low <= 0.3 && 0.3 <= costs->cpu_share.high;
        make_pairs(&made, usual, usual, 0.08, seed << 32);
        estimate_made(&made, usual.written, usual.read, costs);
        alarms += costs->worth == WORTH_FIXING;
    }
    assert_in_range(held, REPEATS * 93 / 100, REPEATS * 98 / 100);
    assert_in_range(alarms, 0, REPEATS / 200);
}

static unsigned races_won(double speedup, double noise)
{
    unsigned won = 0;
    uint64_t seed = 7;
    for (int i = 0; i < REPEATS; i++) {
        struct race race;
        for (race.count = 0; !race_is_over(&race); race.count++) {
            race.before[race.count] = speedup * around_one(&seed, noise);
            race.after[race.count] = around_one(&seed, noise);
        }
        won += race_is_won(&race);
    }
    return won;
}

static void races_are_won_by_real_gains_alone(void **state)
{
    (void)state;
    assert_in_range(races_won(1, 0.02), 0, REPEATS / 100);
    assert_in_range(races_won(1, 0.3), 0, REPEATS * 3 / 100);
    assert_in_range(races_won(1.1, 0.02), REPEATS * 99 / 100, REPEATS);
    assert_in_range(races_won(2, 0.3), REPEATS * 95 / 100, REPEATS);
}

static cpu_set_t cpus_of_mask(uint64_t mask)
{
    cpu_set_t cpus = {0};
    for (size_t cpu = 0; cpu < 64; cpu++)
        if (mask & BIT(cpu))
            CPU_SET(cpu, &cpus);
    return cpus;
}

static void assert_cpus(cpu_set_t cpus, uint64_t mask)
{
    cpu_set_t expected = cpus_of_mask(mask);
    assert_true(CPU_EQUAL(&cpus, &expected));
}

static void runs_take_one_hyperthread_of_each_core(void **state)
{
    (void)state;
    struct error error;
    char *sysfs = temporary_folder_create(&error);
    assert_non_null(sysfs);
    for (unsigned cpu = 0; cpu < 6; cpu++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/devices/system/cpu/cpu%u/topology/thread_siblings_list",
                 sysfs, cpu);
        for (char *slash = path + strlen(sysfs); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = 0;
            mkdir(path, 0700);
        }
        FILE *list = fopen(path, "w");
        assert_non_null(list);
        fprintf(list, "%u,%u\n", cpu % 3, cpu % 3 + 3);
        assert_int_equal(fclose(list), 0);
    }
    const uint64_t allowed_and_taken[][2] = {{077, 007}, {036, 016}, {011, 011}, {0300, 0300}};
    for (size_t i = 0; i < COUNT_OF(allowed_and_taken); i++) {
        cpu_set_t allowed = cpus_of_mask(allowed_and_taken[i][0]);
        assert_cpus(cpus_of_distinct_cores(&allowed, sysfs), allowed_and_taken[i][1]);
    }
    cpu_set_t cores = cpus_of_mask(016);
    assert_cpus(cpu_in_turn(&cores, 0), 002);
    assert_cpus(cpu_in_turn(&cores, 5), 010);
    temporary_folder_destroy(sysfs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_saving_goes_to_the_finding_that_got_faster),
        cmocka_unit_test(a_cost_counts_where_it_lands_and_not_if_it_only_moves),
        cmocka_unit_test(spinning_that_ends_on_one_cpu_is_no_saving),
        cmocka_unit_test(an_unfair_control_gives_no_figure),
        cmocka_unit_test(runs_whose_threads_shared_a_cpu_do_not_count),
        cmocka_unit_test(intervals_hold_the_truth_and_noise_is_not_worth_fixing),
        cmocka_unit_test(races_are_won_by_real_gains_alone),
        cmocka_unit_test(runs_take_one_hyperthread_of_each_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
