/* The advice step on findings made in memory, with no recording and no debug information. */
#include <string.h>

#include "c2c/advice/advice.h"
#include "pipeline/words/advice.h"
#include "support/unit.h"

enum {
    LINE = 0x1000,
    MEMBERS = 3,
};

/* Thread i uses member i of a struct of three longs. */
struct made_finding {
    struct declaration declared;
    struct type_layout word, record;
    struct type_member members[MEMBERS];
    struct data_level levels[MEMBERS][2];
    struct data_name names[MEMBERS];
    struct code_name code;
    struct access accesses[MEMBERS];
    struct finding_field field;
    access_rivalry rivalry;
    struct line line;
    const struct line *lines;
    struct finding finding;
    struct arena arena;
};

static void make_finding(struct made_finding *made, enum verdict verdict, access_rivalry rivalry)
{
    static const char *const names[MEMBERS] = {"a", "b", "c"};
    static const char *const declarations[MEMBERS] = {"long a", "long b", "long c"};
    *made = (struct made_finding){
        .declared = {.name = "s", .language = LANGUAGE_C, .at = "s.h:1"},
        .word = {.name = "long", .size = 8, .alignment = 8},
        .record = {"struct s", &made->declared, .size = 24, .alignment = 8, .is_owned = true,
                   .members = {made->members, MEMBERS}},
        .field = {"count", made->accesses, .stores = 100, .writers = 2, .is_shared = true},
        .rivalry = rivalry,
        .line = {LINE, verdict, .cost = 100, .conflicts_on_same_bytes = rivalry.on_same_bytes,
                 .conflicts_on_other_bytes = rivalry.on_other_bytes,
                 .accesses = {made->accesses, MEMBERS}, .access_rivals = {&made->rivalry, 1}},
        .lines = &made->line,
        .finding = {.verdict = verdict,
                    .thread_count = 2,
                    .lines = {&made->lines, 1},
                    .fields = {&made->field, 1}},
    };
    for (uint32_t i = 0; i < MEMBERS; i++) {
        uint32_t offset = 8 * i;
        made->members[i] =
            (struct type_member){names[i],         declarations[i], &made->declared, &made->word,
                                 .offset = offset, .size = 8,       .alignment = 8};
        made->levels[i][0] = (struct data_level){&made->record, NULL, offset, true};
        made->levels[i][1] = (struct data_level){&made->word, &made->members[i], 0, true};
        made->names[i] = (struct data_name){OBJECT_HEAP, .field_extent = {LINE + offset, 8},
                                            .levels = {made->levels[i], 2}, .language = LANGUAGE_C};
        made->accesses[i] = (struct access){offset, 8, .writes = true, .code = &made->code,
                                            .data = &made->names[i]};
    }
}

/* The same words as elements of an array behind a pointer, all of which one thread writes. */
static void make_elements(struct made_finding *made)
{
    static const uint32_t tid = 1;
    made->field = (struct finding_field){"slots[]", made->accesses, .readers = 1, .writers = 1,
                                         .is_shared = true};
    for (uint32_t i = 0; i < MEMBERS; i++) {
        struct data_name *name = &made->names[i];
        name->levels.items = &made->levels[i][1];
        name->levels.count = 1;
        name->holder = &made->declared;
        name->is_indexed = true;
        name->array = "slots";
        name->pattern = "slots[]";
        name->element = name->field_extent;
        made->accesses[i].tids = (id_span){&tid, 1};
    }
}

static const struct advice *advice_on(struct made_finding *made)
{
    const struct analysis analysis = {.line_size = 64};
    assert_true(advise(&analysis, &made->finding, &made->arena, &made->finding.advice));
    assert_true(word_advice(&made->finding, analysis.line_size, &made->arena));
    return &made->finding.advice;
}

static void test_an_access_covers_every_member_that_it_touches(void **state)
{
    (void)state;
    struct made_finding made;
    make_finding(&made, VERDICT_FALSE_SHARING, (access_rivalry){0, 2, 0, 50});
    made.accesses[0].size = 16;
    const struct advice *advice = advice_on(&made);
    assert_int_equal(advice->edits.count, 1);
    assert_int_equal(advice->edits.items->gaps.count, 1);
    assert_int_equal(advice->edits.items->gaps.items->after, 1);
    assert_int_equal(advice->edits.items->gaps.items->before, 2);
    assert_int_equal(advice->extra_bytes, 64);
    assert_true(advice->removed_share == 1);
    arena_free(&made.arena);
}

static void test_mixed_sharing_gets_the_edit_and_what_remains(void **state)
{
    (void)state;
    struct made_finding made;
    make_finding(&made, VERDICT_MIXED, (access_rivalry){0, 1, 75, 25});
    const struct advice *advice = advice_on(&made);
    assert_non_null(strstr(advice->summary, "separate a from b"));
    assert_non_null(strstr(advice->summary, "True sharing remains in count"));
    assert_null(strstr(advice->summary, "will not help"));
    assert_float_equal(advice->removed_share, 0.25, 1e-6);
    arena_free(&made.arena);
}

static void test_a_queue_s_slots_are_not_dealt_out(void **state)
{
    (void)state;
    struct made_finding made;
    make_finding(&made, VERDICT_MIXED, (access_rivalry){0, 2, 75, 25});
    make_elements(&made);
    const struct advice *advice = advice_on(&made);
    assert_int_equal(advice->edits.count, 0);
    assert_null(strstr(advice->summary, "apart"));
    assert_non_null(strstr(advice->summary, "whole lines of items"));
    made.finding.verdict = VERDICT_FALSE_SHARING;
    assert_non_null(strstr(advice_on(&made)->summary, "contiguous range"));
    arena_free(&made.arena);
}

static void test_what_lies_in_a_library_s_object_moves_with_it(void **state)
{
    (void)state;
    struct made_finding made;
    make_finding(&made, VERDICT_FALSE_SHARING, (access_rivalry){0, 1, 0, 50});
    struct data_name whole = made.names[2];
    make_elements(&made);
    made.record.name = "std::string";
    made.record.is_owned = false;
    made.names[2] = whole;
    made.names[2].holder = &made.declared;
    assert_non_null(strstr(advice_on(&made)->summary, "Put each std::string"));
    assert_int_equal(made.finding.advice.edits.count, 1);
    arena_free(&made.arena);
}

static void test_a_temporary_s_type_is_not_padded_for_a_local_beside_it(void **state)
{
    (void)state;
    struct made_finding made;
    make_finding(&made, VERDICT_FALSE_SHARING, (access_rivalry){0, 2, 0, 50});
    made.names[0].kind = OBJECT_STACK;
    made.names[2] =
        (struct data_name){OBJECT_STACK, .field = "limit", .field_extent = {LINE + 32, 8},
                           .levels = {&made.levels[2][1], 1}};
    made.accesses[2].offset = 32;
    made.accesses[2].writes = false;
    assert_non_null(strstr(advice_on(&made)->summary, "its own copy of limit"));
    assert_null(made.finding.advice.code);
    arena_free(&made.arena);
}

static void test_only_the_user_s_own_records_are_edited(void **state)
{
    (void)state;
    struct made_finding made;
    make_finding(&made, VERDICT_FALSE_SHARING, (access_rivalry){0, 1, 0, 50});
    made.record.is_owned = false;
    assert_int_equal(advice_on(&made)->edits.count, 0);
    assert_null(made.finding.advice.code);
    arena_free(&made.arena);
}

static void test_true_sharing_gets_the_cure_of_its_kind(void **state)
{
    static const struct {
        const char *name, *cure;
        uint32_t readers, writers;
        bool is_lock;
    } kinds[] = {
        {"stats.requests", "a counter", 0, 2, false},
        {"Node.refCount", "a reference count", 0, 2, false},
        {"prefs", "a counter", 0, 2, false},
        {"queue.guard", "a lock", 0, 2, true},
        {"queue.enqueue_pos", "a queue's", 2, 2, false},
        {"stop", "polled", 3, 1, false},
        {"words[]", "Test before writing", 0, 2, false},
        {"slots[]", "whole lines of items", 1, 1, false},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct made_finding made;
        /* Even if a few conflicts could be removed, the advice follows the verdict. */
        make_finding(&made, VERDICT_TRUE_SHARING, (access_rivalry){0, 1, 99, 1});
        made.field.name = kinds[i].name;
        made.field.readers = kinds[i].readers;
        made.field.writers = kinds[i].writers;
        made.names[0].is_lock = kinds[i].is_lock;
        const struct advice *advice = advice_on(&made);
        assert_non_null(strstr(advice->summary, kinds[i].cure));
        assert_int_equal(advice->edits.count, 0);
        arena_free(&made.arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_access_covers_every_member_that_it_touches),
        cmocka_unit_test(test_mixed_sharing_gets_the_edit_and_what_remains),
        cmocka_unit_test(test_a_queue_s_slots_are_not_dealt_out),
        cmocka_unit_test(test_what_lies_in_a_library_s_object_moves_with_it),
        cmocka_unit_test(test_a_temporary_s_type_is_not_padded_for_a_local_beside_it),
        cmocka_unit_test(test_only_the_user_s_own_records_are_edited),
        cmocka_unit_test(test_true_sharing_gets_the_cure_of_its_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
