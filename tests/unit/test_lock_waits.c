/* Planted sleeps, as the public library shows them, and the names of locks' functions. */
#include <auxc2c/auxc2c.h>

#include "naming/lock_code.h"
#include "perfdata/sleep_part.h"
#include "perfdata/writer.h"
#include "support/scratch.h"
#include "support/unit.h"

enum {
    PID = 100,
    SECOND = 1000000000,
    SP = 0x7000,
};

static void functions_are_known_by_their_names(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        enum lock_role role;
    } cases[] = {
        {"___pthread_mutex_lock", LOCK_TAKES},
        {"pthread_rwlock_timedwrlock@plt", LOCK_TAKES},
        {"pthread_mutex_unlock", LOCK_RELEASES},
        {"pthread_cond_wait", LOCK_UNRELATED},
        {"pthread_mutex_init", LOCK_UNRELATED},
        {"std::lock_guard<std::mutex>::lock_guard", LOCK_TAKES},
        {"std::unique_lock<std::mutex>::~unique_lock", LOCK_RELEASES},
        {"std::mutex::mutex", LOCK_HELPER},
        {"<std::sys::sync::mutex::futex::Mutex>::lock_contended", LOCK_TAKES},
        {"std::sys::locks::futex_rwlock::RwLock::wake_writer_or_readers", LOCK_RELEASES},
        {"<std::sync::MutexGuard<T> as core::ops::Drop>::drop", LOCK_RELEASES},
        {"<std::sync::barrier::Barrier>::wait", LOCK_AT_BARRIER},
        {"std::sync::OnceLock<T>::initialize", LOCK_UNRELATED},
        {"parking_lot::raw_mutex::RawMutex::lock_slow", LOCK_TAKES},
        {"absl::Mutex::LockSlow", LOCK_TAKES},
        {"absl::Mutex::LockWhen", LOCK_AWAITS},
        {"MutexQueue::read", LOCK_UNRELATED},
        {"Latch::acquire", LOCK_UNRELATED},
        {"rwlock::read_prices", LOCK_UNRELATED},
        {"barrier::worker", LOCK_UNRELATED},
        {"ticket_lock::lock", LOCK_TAKES},
        {"Block::read", LOCK_UNRELATED},
        {"PyThread_acquire_lock_timed", LOCK_UNRELATED},
        {"<<>", LOCK_UNRELATED},
        {"a::", LOCK_UNRELATED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (lock_function_named(cases[i].name).role != cases[i].role)
            fail_msg("%s", cases[i].name);
}

/* A second on a mutex and one on something else, both ending at 2 s, under two frame records. */
static struct buffer sound_part(void)
{
    const uint16_t indexes[] = {2, 3, 9};
    const uint64_t words[] = {SP + 8 * 8, 0x401005, 0x402005};
    struct stored_sleep sleep = {.first_look = 2 * SECOND,
                                 .last_look = 2 * SECOND,
                                 .ns = SECOND,
                                 .address = 0x9000,
                                 .pid = PID,
                                 .tid = PID,
                                 .shape = SLEEP_MUTEX};
    struct buffer part = {0};
    buffer_append(&part, &(struct sleep_head){10, 0, 2, 1}, sizeof(struct sleep_head));
    buffer_append(&part, &sleep, sizeof sleep);
    sleep.tid++;
    sleep.shape = SLEEP_FUTEX;
    buffer_append(&part, &sleep, sizeof sleep);
    buffer_append(&part, &(struct stored_stack){0x400000, SP, COUNT_OF(words), 0},
                  sizeof(struct stored_stack));
    buffer_append(&part, indexes, sizeof indexes);
    buffer_append(&part, words, sizeof words);
    return part;
}

static const char *write_recording(void **state, const struct buffer *part, size_t size)
{
    const char *path = scratch_path(state, "perf.data");
    struct error error;
    struct perf_writer *writer = perf_writer_create(path, NULL, &error);
    struct perf_features features = {.arch_name = "aarch64", .arch = ARCH_AARCH64};
    assert_succeeds(
        writer && perf_writer_add_event(writer, &(struct perf_event){.name = "cycles"}, &error) &&
            perf_writer_note_part(writer, PART_SLEEPS, SLEEP_PART_VERSION, part->bytes, size,
                                  &error) &&
            perf_writer_finish(writer, &features, &error),
        &error);
    perf_writer_destroy(writer);
    return path;
}

struct outcome {
    struct auxc2c_summary summary;
    struct auxc2c_wait wait;
};

static struct outcome analyse(const char *path, struct auxc2c_analyze_options options)
{
    struct auxc2c_recording *recording;
    struct auxc2c_analysis *analysis;
    struct outcome outcome = {{.size = sizeof outcome.summary}, {.size = sizeof outcome.wait}};
    struct auxc2c_wait_party party = {.size = sizeof party};
    options.size = sizeof options;
    assert_int_equal(auxc2c_open(path, NULL, &recording, NULL), AUXC2C_OK);
    assert_int_equal(auxc2c_analyze(recording, &options, &analysis, NULL), AUXC2C_OK);
    assert_int_equal(auxc2c_get_summary(analysis, &outcome.summary), AUXC2C_OK);
    assert_int_equal(auxc2c_get_wait(analysis, outcome.summary.wait_count, &outcome.wait),
                     AUXC2C_BAD_ARGUMENT);
    if (auxc2c_get_wait(analysis, 0, &outcome.wait) == AUXC2C_OK) {
        assert_string_equal(outcome.wait.name, "mutex in unknown code");
        assert_int_equal(auxc2c_get_waiter(analysis, 0, 0, &party), AUXC2C_OK);
        assert_int_equal(party.ip, 0x401004);
        assert_int_equal(auxc2c_get_holder(analysis, 0, 0, &party), AUXC2C_BAD_ARGUMENT);
    }
    auxc2c_analysis_free(analysis);
    auxc2c_close(recording);
    return outcome;
}

static void only_the_mutex_counts_and_filters_cut_it(void **state)
{
    struct buffer part = sound_part();
    const char *path = write_recording(state, &part, part.size);
    struct outcome whole = analyse(path, (struct auxc2c_analyze_options){0});
    assert_int_equal(whole.summary.wait_count, 1);
    assert_null(whole.summary.why_waits_unknown);
    assert_int_equal(whole.wait.kind, AUXC2C_LOCK_WAIT);
    assert_float_equal(whole.wait.seconds, 1, 1e-6);
    assert_float_equal(whole.summary.blocked_seconds, 1, 1e-6);
    assert_float_equal(
        analyse(path, (struct auxc2c_analyze_options){.from_time = SECOND / 4 * 7}).wait.seconds,
        0.25, 1e-6);
    assert_float_equal(
        analyse(path, (struct auxc2c_analyze_options){.tids = "101"}).summary.blocked_seconds, 0,
        0);
    assert_true(
        analyse(path, (struct auxc2c_analyze_options){.cpus = "0"}).summary.blocked_seconds < 0);
    buffer_free(&part);
}

static void a_part_that_is_cut_is_left_out_with_a_warning(void **state)
{
    struct buffer part = sound_part();
    size_t usual =
        analyse(write_recording(state, &part, part.size), (struct auxc2c_analyze_options){0})
            .summary.warning_count;
    for (size_t size = 0; size < part.size; size += 7) {
        struct outcome cut =
            analyse(write_recording(state, &part, size), (struct auxc2c_analyze_options){0});
        assert_true(cut.summary.blocked_seconds < 0);
        assert_int_equal(cut.summary.warning_count, usual + 1);
    }
    buffer_free(&part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_known_by_their_names),
        cmocka_unit_test_setup_teardown(only_the_mutex_counts_and_filters_cut_it, scratch_setup,
                                        scratch_teardown),
        cmocka_unit_test_setup_teardown(a_part_that_is_cut_is_left_out_with_a_warning,
                                        scratch_setup, scratch_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
