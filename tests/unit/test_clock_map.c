/* From CLOCK_MONOTONIC to the clock of a trace. */
#include "perfdata/clock_map.h"
#include "perfdata/writer.h"
#include "support/scratch.h"
#include "support/unit.h"
#include "symbols/jit/jit_names.h"

static const struct clock_pair pairs[] = {{1000, 500}, {2000, 2500}, {4000, 3500}, {3999, 9000}};

/* With the first `count` pairs, and two names for one place, from the times 1100 and 3000 on. */
static struct perf_file *open_with_pairs(void **state, size_t count, struct warnings *warnings)
{
    static const char names[] = "7 44c 100 10 early\n7 bb8 100 10 late\n";
    struct error error;
    const char *path = scratch_path(state, "perf.data");
    struct perf_writer *writer = perf_writer_create(path, NULL, &error);
    assert_succeeds(writer &&
                        perf_writer_add_event(writer, &(struct perf_event){.name = "e"}, &error) &&
                        perf_writer_add_part(writer, PART_CLOCK_MAP, CLOCK_MAP_VERSION, pairs,
                                             count * sizeof *pairs, &error) &&
                        perf_writer_add_part(writer, PART_JIT_NAMES, JIT_NAMES_VERSION, names,
                                             sizeof names - 1, &error) &&
                        perf_writer_finish(writer, NULL, &error),
                    &error);
    perf_writer_destroy(writer);
    struct perf_file *file = perf_file_open(path, NULL, warnings, &error);
    assert_succeeds(file, &error);
    return file;
}

static void times_lie_between_the_readings_and_a_damaged_one_is_dropped(void **state)
{
    static const uint64_t times[][2] = {{0, 0},       {1, 1},       {900, 400},   {1000, 500},
                                        {1500, 1500}, {2000, 2500}, {3000, 3000}, {4100, 3600}};
    for (size_t count = 3; count <= 4; count++) {
        struct warnings warnings = WARNINGS_EMPTY;
        struct perf_file *file = open_with_pairs(state, count, &warnings);
        assert_int_equal(warnings.list.count, count - 3);
        for (size_t i = 0; i < COUNT_OF(times); i++)
            assert_int_equal(perf_file_time_of(file, times[i][0]), times[i][1]);
        perf_file_close(file);
        warnings_free(&warnings);
    }
}

static void jit_names_change_by_the_clock_of_the_trace(void **state)
{
    struct error error;
    struct warnings warnings = WARNINGS_EMPTY;
    struct perf_file *file = open_with_pairs(state, 2, &warnings);
    struct jit_names names = {0};
    assert_succeeds(jit_names_load(&names, file, NULL, &warnings, &error), &error);
    assert_string_equal(jit_names_find(&names, 7, 3499, 0x100)->name, "early");
    assert_string_equal(jit_names_find(&names, 7, 3500, 0x100)->name, "late");
    jit_names_free(&names);
    perf_file_close(file);
    warnings_free(&warnings);
}

#define WITH_SCRATCH(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SCRATCH(times_lie_between_the_readings_and_a_damaged_one_is_dropped),
        WITH_SCRATCH(jit_names_change_by_the_clock_of_the_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
