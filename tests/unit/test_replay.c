#include "support/unit.h"
#include "synth/recording.h"

/* Job j belongs to queue j % queues. A queue's samples are numbered, in `address`, from 0. */
struct made_up_source {
    struct source source;
    uint32_t queues, per_job;
    bool timeless, unordered;
    size_t failing_job;
};

static uint64_t time_of(const struct made_up_source *made, uint32_t queue, uint64_t number)
{
    return made->timeless ? 0 : 1 + queue % 5 + number * (1 + queue % 3);
}

static struct source_job describe_job(const struct source *source, size_t job)
{
    const struct made_up_source *made = (const struct made_up_source *)source;
    uint32_t queue = (uint32_t)(job % made->queues);
    return (struct source_job){time_of(made, queue, job / made->queues * made->per_job),
                               made->unordered ? UNKNOWN_ID : queue, 0};
}

static bool run_job(const struct source *source, void *worker, size_t job, struct sample_sink *sink,
                    struct error *error)
{
    (void)worker;
    const struct made_up_source *made = (const struct made_up_source *)source;
    uint32_t queue = (uint32_t)(job % made->queues);
    if (job && job == made->failing_job)
        return FAIL(error, ERROR_INPUT, "broken job");
    for (uint32_t i = 0; i < made->per_job; i++) {
        uint64_t number =
            job / made->queues * made->per_job + (made->unordered ? i * 7 % made->per_job : i);
        struct sample_detail detail = {.callchain = {(const uint8_t *)&number, 1}};
        struct sample sample = {.time = time_of(made, queue, number),
                                .address = number,
                                .cpu = queue,
                                .detail = number % 64 ? NULL : &detail};
        if (!sink->deliver(sink, &sample, 1, error))
            return false;
    }
    sink->counts.lost++;
    return true;
}

struct checker {
    struct sample_sink sink;
    bool checks_ties;
    uint64_t seen, stop_after;
    struct sample last;
};

static bool check(struct sample_sink *sink, const struct sample *samples, size_t count,
                  struct error *error)
{
    struct checker *checker = (struct checker *)sink;
    assert_in_range(count, 1, SAMPLE_BATCH);
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        assert_true(sample->time >= checker->last.time);
        if (checker->seen++ && checker->checks_ties && sample->time == checker->last.time)
            assert_true(
                sample->cpu > checker->last.cpu ||
                (sample->cpu == checker->last.cpu && sample->address > checker->last.address));
        if (sample->detail)
            assert_int_equal(word_at(sample->detail->callchain, 0), sample->address);
        checker->last = *sample;
    }
    return !checker->stop_after || checker->seen < checker->stop_after ||
           FAIL(error, ERROR_CANCELLED, "seen enough");
}

static bool replay(struct made_up_source made, uint64_t skip, struct checker *checker,
                   struct error *error)
{
    static const struct source_type type = {.describe_job = describe_job, .run_job = run_job};
    made.source = (struct source){.type = &type, .job_count = 3 * (size_t)made.queues};
    struct source *sources[] = {&made.source};
    struct recording recording = {.sources = {sources, 1, 1}, .workers = 3, .itrace.skip = skip};
    checker->sink.deliver = check;
    checker->checks_ties = !made.unordered;
    return recording_replay(&recording, &checker->sink, error);
}

static void every_sample_comes_in_order(void **state)
{
    (void)state;
    const struct made_up_source shapes[] = {
        {.queues = 3, .per_job = 100000},
        {.queues = 2000, .per_job = 20},
        {.queues = 300, .per_job = 600},
        {.queues = 4, .per_job = 30000, .timeless = true},
        {.queues = 10, .per_job = 1000, .unordered = true},
        {.queues = 2, .per_job = 0},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct error error;
        struct checker checker = {0};
        assert_succeeds(replay(shapes[i], 0, &checker, &error), &error);
        assert_int_equal(checker.seen, 3 * shapes[i].queues * shapes[i].per_job);
        assert_int_equal(checker.sink.counts.lost, 3 * shapes[i].queues);
    }
}

static void the_first_samples_can_be_skipped(void **state)
{
    (void)state;
    struct error error;
    struct checker checker = {0};
    assert_succeeds(
        replay((struct made_up_source){.queues = 2, .per_job = 100}, 250, &checker, &error),
        &error);
    assert_int_equal(checker.seen, 350);
}

static void failures_stop_all_jobs(void **state)
{
    (void)state;
    struct error error;
    struct made_up_source made = {.queues = 4, .per_job = 50000};
    assert_false(replay(made, 0, &(struct checker){.stop_after = 1000}, &error));
    assert_string_equal(error.message, "seen enough");
    made.failing_job = 2;
    assert_false(replay(made, 0, &(struct checker){0}, &error));
    assert_string_equal(error.message, "broken job");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sample_comes_in_order),
        cmocka_unit_test(the_first_samples_can_be_skipped),
        cmocka_unit_test(failures_stop_all_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
