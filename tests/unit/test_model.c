/* What must hold of every verdict, on seeded machines of 2, 64 and 256 CPUs. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "c2c/compare/diff.h"
#include "c2c/compare/gate.h"
#include "support/crowd.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/unit.h"

#define MS UINT64_C(1000000)
#define UPDATE (SAMPLE_LOAD | SAMPLE_STORE | SAMPLE_LOCKED)
#define NO_FINDING ((enum verdict) - 1)

static const uint32_t machines[] = {2, 64, 256};

static _Alignas(64) volatile long slots[256];
static _Alignas(64) volatile char bytes[64];
static _Alignas(64) volatile struct totals {
    long sum, count, limit;
} totals;
static _Alignas(64) struct guarded {
    pthread_mutex_t lock;
    long limit;
} guarded;

#define TEN(prefix)                                                                                \
    prefix##0, prefix##1, prefix##2, prefix##3, prefix##4, prefix##5, prefix##6, prefix##7,        \
        prefix##8, prefix##9
#define THIRTY(prefix) TEN(prefix##a), TEN(prefix##b), TEN(prefix##c)
/* As arrays of one, their names are their addresses. */
typedef volatile long lone_line[1][8] __attribute__((aligned(128)));
static lone_line THIRTY(x), THIRTY(y), THIRTY(z);
static volatile long (*const variables[])[8] = {THIRTY(x), THIRTY(y), THIRTY(z)};

static bool happens(struct instant now, double chance)
{
    return (double)random_below(now.dice, 1 << 30) < chance * (1 << 30);
}

static struct deed fight_for(const volatile void *address, unsigned flags)
{
    return (struct deed){address, sizeof(long), (uint16_t)(flags | SAMPLE_HITM), 0};
}

static struct deed own_slots(struct instant now)
{
    return happens(now, now.parameter) ? fight_for(&slots[now.thread], UPDATE) : (struct deed){0};
}

/* Each thread takes its neighbour's slot every 20 ms, as tasks that change threads do. */
static struct deed swapping_slots(struct instant now)
{
    return fight_for(&slots[now.thread ^ (now.time / (20 * MS) & 1)], UPDATE);
}

static struct deed short_lived_threads(struct instant now)
{
    uint32_t generation = (uint32_t)(now.time / (2 * MS));
    struct deed deed = fight_for(&slots[now.thread ^ (generation & 1)], UPDATE);
    deed.generation = generation;
    return deed;
}

static struct deed one_counter(struct instant now)
{
    return happens(now, now.parameter) ? fight_for(&totals.sum, UPDATE) : (struct deed){0};
}

static struct deed sum_and_count(struct instant now)
{
    return fight_for(happens(now, 0.7) ? &totals.sum : &totals.count, UPDATE);
}

static struct deed bitmap(struct instant now)
{
    return (struct deed){&bytes[random_below(now.dice, 64)], 1, UPDATE | SAMPLE_HITM, 0};
}

/* One thread writes eight slots and the others read them. */
static struct deed queue(struct instant now)
{
    return fight_for(&slots[random_below(now.dice, 8)], now.thread ? SAMPLE_LOAD : SAMPLE_STORE);
}

static struct deed lock_words(struct instant now)
{
    unsigned word = now.thread % 2 ? 0 : 2 + (unsigned)random_below(now.dice, 3);
    return (struct deed){(int *)&guarded.lock + word, sizeof(int),
                         (word ? SAMPLE_LOAD : UPDATE) | SAMPLE_HITM, 0};
}

static struct deed lock_and_setting(struct instant now)
{
    return happens(now, 0.4) ? fight_for(&guarded.limit, SAMPLE_LOAD) : lock_words(now);
}

/* Strict turns of `parameter` ms at bytes of their own. */
static struct deed turns(struct instant now)
{
    bool is_mine = (uint64_t)((double)now.time / MS / now.parameter) % now.threads == now.thread;
    return (struct deed){is_mine ? &bytes[now.thread % 64] : NULL, 1, UPDATE, 0};
}

static struct deed only_reading(struct instant now)
{
    return (struct deed){happens(now, 0.5) ? &totals.limit : NULL, sizeof(long), SAMPLE_LOAD, 0};
}

/* The threads fight over ninety variables in turn, each for longer than the last. */
static struct deed many_variables(struct instant now)
{
    const double lap = 36 * MS;
    double part = fmod((double)now.time, lap / now.parameter) / lap;
    size_t count = COUNT_OF(variables), index = (size_t)((double)count * part * (4 - part) / 3);
    return part < 1 ? fight_for(&variables[index][0][now.thread % 8], UPDATE) : (struct deed){0};
}

static const struct behaviour {
    const char *name;
    struct deed (*act)(struct instant now);
    double parameter;
    enum verdict truth;
} behaviours[] = {
    {"own slots", own_slots, 1, VERDICT_FALSE_SHARING},
    {"own slots, now and then", own_slots, 0.02, VERDICT_FALSE_SHARING},
    {"swapping slots", swapping_slots, 0, VERDICT_FALSE_SHARING},
    {"short-lived threads", short_lived_threads, 0, VERDICT_FALSE_SHARING},
    {"one counter", one_counter, 1, VERDICT_TRUE_SHARING},
    {"one counter, now and then", one_counter, 0.02, VERDICT_TRUE_SHARING},
    {"a sum and its count", sum_and_count, 0, VERDICT_TRUE_SHARING},
    {"a bitmap", bitmap, 0, VERDICT_TRUE_SHARING},
    {"a queue", queue, 0, VERDICT_TRUE_SHARING},
    {"the words of a lock", lock_words, 0, VERDICT_TRUE_SHARING},
    {"a lock and a setting", lock_and_setting, 0, VERDICT_MIXED},
    {"turns of 4.5 ms", turns, 4.5, NO_FINDING},
    {"turns of 40 ms", turns, 40, NO_FINDING},
    {"only reading", only_reading, 0, NO_FINDING},
};

static struct crowd crowd_of(const struct behaviour *behaviour, uint32_t cpus, bool has_snoops,
                             uint64_t nanoseconds, uint64_t seed)
{
    return (struct crowd){behaviour->act, behaviour->parameter,    cpus, nanoseconds,
                          seed,           .has_snoops = has_snoops};
}

static void check_lengths(const char *path, const struct behaviour *behaviour, uint32_t cpus,
                          bool has_snoops)
{
    const uint64_t longest = cpus == 2 ? 8000 * MS : cpus == 64 ? 320 * MS : 128 * MS;
    enum confidence before = CONFIDENCE_LOW;
    for (uint64_t part = cpus == 2 ? 256 : 16; part; part /= 4) {
        struct crowd_report report;
        crowd_analyze(path, crowd_of(behaviour, cpus, has_snoops, longest / part, cpus + part),
                      &report);
        const struct finding *top =
            report.analysis.findings.count ? report.analysis.findings.items : NULL;
        enum verdict verdict = top ? top->verdict : NO_FINDING;
        enum confidence confidence = top ? top->confidence : CONFIDENCE_LOW;
        bool may_not_know =
            part > 1 && behaviour->truth != NO_FINDING && (!top || verdict == VERDICT_UNCLEAR);
        bool is_part_of_truth =
            behaviour->truth == VERDICT_MIXED && confidence == CONFIDENCE_LOW && part > 1;
        if ((verdict != behaviour->truth && !may_not_know && !is_part_of_truth) ||
            confidence < before)
            fail_msg("%s on %u CPUs, snoops %d, %.0f ms: %s, %s confidence", behaviour->name, cpus,
                     has_snoops, (double)longest / (double)(part * MS),
                     top ? verdict_name(verdict) : "nothing", confidence_name(confidence));
        assert_true(behaviour->truth != NO_FINDING || !report.analysis.below_floor.count);
        assert_true(report.most_moments <= MOST_MOMENTS);
        before = confidence;
        crowd_report_free(&report);
    }
}

static void a_longer_recording_never_reverses_a_verdict(void **state)
{
    const char *path = scratch_path(state, "crowd.data");
    for (size_t i = 0; i < COUNT_OF(behaviours); i++)
        for (size_t machine = 0; machine < 2 * COUNT_OF(machines); machine++)
            check_lengths(path, &behaviours[i], machines[machine / 2], machine % 2);
}

static void digest_of(const char *path, struct crowd crowd, struct digest *digest)
{
    struct crowd_report report;
    struct error error;
    crowd_analyze(path, crowd, &report);
    *digest = (struct digest){0};
    assert_succeeds(digest_of_analysis(&report.analysis, digest, &error), &error);
    crowd_report_free(&report);
}

/* Gives the changes, a bit for each, and counts the findings that only one side lists. */
static unsigned changes_between(const char *path, struct crowd first, struct crowd second,
                                size_t *across_floor)
{
    struct digest before, after;
    struct comparison comparison;
    struct error error;
    digest_of(path, first, &before);
    digest_of(path, second, &after);
    assert_succeeds(compare_digests(&before, &after, &comparison, &error), &error);
    assert_true(comparison.is_conclusive);
    unsigned changes = 0;
    VEC_EACH (each, &comparison.differences) {
        changes |= 1u << each->change;
        *across_floor += each->before && each->after && each->before->rank != each->after->rank;
    }
    comparison_free(&comparison);
    digest_free(&before);
    digest_free(&after);
    return changes;
}

static void sampling_noise_never_fails_diff(void **state)
{
    const char *path = scratch_path(state, "crowd.data");
    for (size_t machine = 0; machine < 2 * COUNT_OF(machines); machine++) {
        uint32_t cpus = machines[machine / 2];
        size_t across_floor = 0;
        for (uint64_t seed = 0; seed < 8; seed++) {
            /* The variables lie on both sides of the floor, and some just on it. */
            struct crowd first = {many_variables, 0.11,
                                  cpus,           (cpus == 2 ? 6000 : 340) * MS,
                                  seed,           .has_snoops = machine % 2};
            struct crowd second = first;
            second.seed += 100;
            if (cpus == 2 || seed < 1)
                assert_int_equal(changes_between(path, first, second, &across_floor),
                                 1u << CHANGE_SAME);
        }
        assert_true(across_floor > 0 || cpus > 2);
    }
}

static void many_small_changes_add_up_to_one(void **state)
{
    size_t across_floor = 0;
    struct crowd quiet = {only_reading, 0, 2, 6000 * MS, .seed = 1}, noisy = quiet;
    noisy.act = many_variables;
    noisy.parameter = 0.08;
    const char *path = scratch_path(state, "crowd.data");
    assert_true(changes_between(path, quiet, noisy, &across_floor) & 1u << CHANGE_NEW);
    assert_true(changes_between(path, noisy, quiet, &across_floor) & 1u << CHANGE_FIXED);
}

static void check_advice(const struct finding *finding)
{
    const struct advice *advice = &finding->advice;
    bool is_removable =
        finding->verdict == VERDICT_FALSE_SHARING || finding->verdict == VERDICT_MIXED;
    assert_int_equal(advice->edits.count > 0, is_removable);
    assert_int_equal(advice->code != NULL && !is_removable, false);
    assert_int_equal(strstr(advice->summary, "will not help") != NULL,
                     finding->verdict == VERDICT_TRUE_SHARING);
    VEC_EACH (edit, &advice->edits)
        assert_null(edit->type && edit->type->name ? strstr(edit->type->name, "pthread") : NULL);
    VEC_EACH (line, &finding->lines) {
        VEC_EACH (rivalry, &(*line)->access_rivals) {
            const struct data_name *a = (*line)->accesses.items[rivalry->first].data;
            const struct data_name *b = (*line)->accesses.items[rivalry->second].data;
            bool is_one_lock =
                a->is_lock && b->is_lock && a->field_extent.start == b->field_extent.start;
            assert_true(!rivalry->on_other_bytes || (is_removable && !is_one_lock));
        }
    }
}

static void advice_agrees_with_its_verdict_and_keeps_a_lock_whole(void **state)
{
    const char *path = scratch_path(state, "crowd.data");
    uint64_t dice = 3;
    size_t checked = 0;
    for (size_t round = 0; round < 6 * COUNT_OF(behaviours); round++) {
        uint32_t cpus = machines[round % 3];
        uint64_t ticks = 8 << random_below(&dice, 10);
        struct crowd_report report;
        crowd_analyze(path,
                      crowd_of(&behaviours[round / 6], cpus, round % 2,
                               (ticks / cpus + 2) * CROWD_TICK_NS, round),
                      &report);
        VEC_EACH (finding, &report.analysis.findings)
            check_advice(finding), checked++;
        crowd_report_free(&report);
    }
    assert_true(checked > 3 * COUNT_OF(behaviours));
}

static struct gate_result apply(const char *rules, const struct analysis *analysis)
{
    struct gate gate = {0};
    struct error error;
    assert_succeeds(gate_add_rules(&gate, rules, &error), &error);
    struct gate_result result = gate_apply(&gate, analysis);
    gate_free(&gate);
    return result;
}

static void what_lies_under_the_floor_is_summed_and_gated(void **state)
{
    const char *path = scratch_path(state, "crowd.data");
    for (size_t machine = 0; machine < 2 * COUNT_OF(machines); machine++) {
        uint32_t cpus = machines[machine / 2];
        struct crowd_report report;
        crowd_analyze(path,
                      (struct crowd){many_variables, 0.045, cpus, (cpus == 2 ? 16000 : 800) * MS,
                                     machine, .has_snoops = machine % 2},
                      &report);
        const struct analysis *analysis = &report.analysis;
        assert_int_equal(analysis->findings.count, 0);
        assert_int_equal(analysis->below_floor.count, COUNT_OF(variables));
        assert_true(fabs(analysis->share_below_floor - 0.045) < 0.005);
        double sum = analysis->account.harmless + analysis->account.contended;
        for (size_t cause = 0; cause < BLIND_CAUSES; cause++)
            sum += analysis->account.blind_spots[cause].share;
        assert_true(fabs(sum - 1) < 1e-9 &&
                    fabs(analysis->account.contended - analysis->share_below_floor) < 1e-9);
        assert_true(apply("any:3", analysis).is_failed && apply("any", analysis).is_failed);
        struct gate_result lenient = apply("any:10", analysis);
        assert_false(lenient.is_failed || lenient.blind_spot);
        crowd_report_free(&report);
    }
}

static struct deed two_counters(struct instant now)
{
    return happens(now, now.parameter) ? fight_for(&slots[now.thread % 2], UPDATE)
                                       : (struct deed){0};
}

static void confidence_follows_from_the_amount_of_evidence(void **state)
{
    const char *path = scratch_path(state, "crowd.data");
    size_t seen[CONFIDENCE_HIGH + 1] = {0};
    for (uint64_t seed = 0; seed < 150; seed++) {
        uint32_t cpus = machines[seed % 3];
        uint64_t ticks = 600, wanted = 2 + seed * seed / 100;
        struct crowd crowd = {seed / 3 % 2 ? one_counter : two_counters,
                              (double)wanted / (double)ticks,
                              cpus,
                              (ticks / cpus + 1) * CROWD_TICK_NS,
                              seed,
                              .has_snoops = seed / 6 % 2};
        struct crowd_report report;
        crowd_analyze(path, crowd, &report);
        VEC_EACH (finding, &report.analysis.findings) {
            uint64_t samples = finding->counts.of[COUNT_SAMPLES];
            seen[finding->confidence]++;
            assert_true(samples > 4 || finding->verdict == VERDICT_UNCLEAR);
            assert_true(samples > 10 || finding->confidence == CONFIDENCE_LOW);
            assert_true(samples > 30 || finding->confidence != CONFIDENCE_HIGH);
            assert_true(samples < 150 || finding->confidence != CONFIDENCE_LOW);
            assert_true(crowd.act != one_counter || finding->verdict == VERDICT_TRUE_SHARING ||
                        finding->verdict == VERDICT_UNCLEAR);
        }
        crowd_report_free(&report);
    }
    assert_true(seen[CONFIDENCE_LOW] && seen[CONFIDENCE_MEDIUM] && seen[CONFIDENCE_HIGH]);
}

static void evidence_is_bounded_and_the_same_however_it_is_split(void **state)
{
    const char *path = scratch_path(state, "crowd.data");
    struct crowd_report reports[2];
    for (unsigned i = 0; i < 2; i++)
        crowd_analyze(path,
                      (struct crowd){sum_and_count, 0, 256, 300 * MS, 5, .migrates = true,
                                     .workers = 1 + 4 * i},
                      &reports[i]);
    /* Each thread visited every CPU. */
    assert_true(reports[0].rows <= 256 * 2 * (256 / CPUS_OF_ROW));
    assert_int_equal(reports[0].most_moments, reports[1].most_moments);
    const struct line *one = reports[0].analysis.lines.items[0],
                      *five = reports[1].analysis.lines.items[0];
    assert_int_equal(one->threads.items[0].cpus.count, 256);
    assert_int_equal(one->conflicts_on_same_bytes, five->conflicts_on_same_bytes);
    assert_memory_equal(one->timeline, five->timeline, sizeof one->timeline);
    for (size_t slot = 0; slot < TIMELINE_SLOTS; slot++)
        assert_in_range(one->timeline[slot], 3000, 4700);
    crowd_report_free(&reports[0]);
    crowd_report_free(&reports[1]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, scratch_setup, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_longer_recording_never_reverses_a_verdict),
        TEST(sampling_noise_never_fails_diff),
        TEST(many_small_changes_add_up_to_one),
        TEST(advice_agrees_with_its_verdict_and_keeps_a_lock_whole),
        TEST(what_lies_under_the_floor_is_summed_and_gated),
        TEST(confidence_follows_from_the_amount_of_evidence),
        TEST(evidence_is_bounded_and_the_same_however_it_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
