#include <string.h>

#include "support/unit.h"
#include "synth/itrace.h"

static struct itrace parsed(const char *text, enum itrace_use use)
{
    struct itrace itrace;
    struct error error;
    assert_succeeds(itrace_parse(text, use, &itrace, &error), &error);
    return itrace;
}

static void test_periods(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t period;
        enum itrace_unit unit;
    } cases[] = {
        {"i", 100000, ITRACE_NANOSECONDS},     {"i100", 100, ITRACE_NANOSECONDS},
        {"i1ib", 1, ITRACE_INSTRUCTIONS},      {"y 7 t", 7, ITRACE_TICKS},
        {"i2ms", 2000000, ITRACE_NANOSECONDS}, {"i3us,e", 3000, ITRACE_NANOSECONDS},
        {"i0nss1000", 0, ITRACE_NANOSECONDS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct itrace itrace = parsed(cases[i].text, ITRACE_FOR_SCRIPT);
        assert_int_equal(itrace.period, cases[i].period);
        assert_int_equal(itrace.unit, cases[i].unit);
    }
}

static void test_arguments_and_defaults(void **state)
{
    (void)state;
    struct itrace itrace = parsed("g8L32qqs5e-o-ld+ac", ITRACE_FOR_REPORT);
    assert_int_equal(itrace.callchain_depth, 8);
    assert_int_equal(itrace.branch_depth, 32);
    assert_int_equal(itrace.quick, 2);
    assert_int_equal(itrace.skip, 5);
    assert_int_equal(itrace.error_flags_off, BIT('o' - 'a') | BIT('l' - 'a'));
    assert_int_equal(itrace.log_flags_on, 1);
    assert_true(itrace.is_explicit && itrace_has(&itrace, 'b') && !itrace_has(&itrace, 'M'));
    assert_int_equal(parsed(NULL, ITRACE_FOR_REPORT).letters, itrace_bit('M'));
    assert_int_equal(parsed("", ITRACE_FOR_SCRIPT).period, 1);
    assert_true(parsed("", ITRACE_FOR_INJECT).letters & itrace_bit('y'));
}

static void test_mistakes_are_placed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"bz", "position 2, the letter is unknown; the valid letters are " ITRACE_LETTERS},
        {"i100b", "position 5"},
        {"g0", "position 2"},
        {"l1025", "position 2"},
        {"bs", "position 3"},
        {"e+O", "position 3"},
        {"i99999999999999999999", "too large"},
        {"i99999999999999999ms", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct itrace itrace;
        struct error error;
        assert_false(itrace_parse(cases[i][0], ITRACE_FOR_REPORT, &itrace, &error));
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_periods),
        cmocka_unit_test(test_arguments_and_defaults),
        cmocka_unit_test(test_mistakes_are_placed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
