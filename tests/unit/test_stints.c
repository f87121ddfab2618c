#include "support/unit.h"
#include "synth/flow/stints.h"

enum {
    TID = 7,
    PLACE = 0x1000,
    POINTER = 0x5000,
};

/* A stint of ten nanoseconds, in which the one register grows by 8. */
static void add(struct stints *stints, uint64_t time, uint64_t ip, struct term value,
                bool has_start)
{
    struct tracked_facts start = {has_start, {{.value = value}}}, end = {1, {{.value = value}}};
    end.items[0].value.offset += 8;
    struct traced_stint stint = {{time, ip, time, TID, 0}, .end_time = time + 10, .end_ip = PLACE};
    assert_true(stints_add(stints, stint, &start, &end));
}

/* What the register held at the end of that one, or 0. */
static uint64_t at_end(const struct stints *stints, size_t index)
{
    const struct traced_stint *stint = &stints->all.items[index];
    struct term value = stints->facts.items[stint->first_fact + stint->start_facts].value;
    return value.unknown ? 0 : value.offset;
}

static void passes_values_both_ways_where_nothing_lies_between(void **state)
{
    (void)state;
    const struct term unknown = {0, 1};
    const struct {
        uint64_t ip;
        struct trace_gap gap;
        bool has_start;
        uint64_t last;
    } cases[] = {
        {PLACE, {500, 600}, true, POINTER + 16},
        {PLACE + 1, {500, 600}, true, 0},
        {PLACE, {250, 260}, true, 0},
        {PLACE, {500, 600}, false, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stints stints = {0};
        add(&stints, 300, cases[i].ip, unknown, cases[i].has_start);
        add(&stints, 100, PLACE, unknown, true);
        add(&stints, 200, PLACE, term_constant(POINTER), true);
        assert_true(VEC_PUSH(&stints.gaps, cases[i].gap));
        stints_link(&stints);
        assert_int_equal(at_end(&stints, 0), POINTER);
        assert_int_equal(at_end(&stints, 2), cases[i].last);
        stints_free(&stints);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_values_both_ways_where_nothing_lies_between),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
