#include "base/hash.h"
#include "base/id_list.h"
#include "base/intern.h"
#include "base/pool.h"
#include "base/text.h"
#include "support/random.h"
#include "support/unit.h"

struct pair {
    uint64_t key, value;
};

static void a_table_agrees_with_an_array(void **state)
{
    (void)state;
    uint64_t seed = 1, plain[5000] = {0};
    struct table table = TABLE_OF(struct pair, uint64_t);
    for (int i = 0; i < 10000; i++) {
        bool added;
        uint64_t key = random_below(&seed, COUNT_OF(plain));
        struct pair *pair = table_insert(&table, &key, &added);
        assert_int_equal(added, !plain[key]);
        pair->value = ++plain[key];
    }
    for (uint64_t key = 0; key < COUNT_OF(plain); key++) {
        const struct pair *pair = table_find(&table, &key);
        assert_int_equal(pair ? pair->value : 0, plain[key]);
    }
    table_free(&table);
}

static void equal_strings_are_interned_once(void **state)
{
    (void)state;
    struct interned set = {0};
    char copy[] = "line";
    assert_ptr_equal(intern_string(&set, "line"), intern_string(&set, copy));
    assert_string_equal(intern_string(&set, "lines"), "lines");
    interned_free(&set);
}

static void a_cursor_stays_failed(void **state)
{
    (void)state;
    const uint8_t bytes[6] = {1, 0, 0, 1, 9, 9};
    struct cursor cursor = cursor_over(bytes, sizeof bytes);
    assert_int_equal(cursor_u32(&cursor), 0x01000001);
    assert_null(cursor_take_array(&cursor, BIT(63), 2));
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

static void names_become_printable(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"caf\xc3\xa9", "caf\xc3\xa9"},      {"\033[2J\n", "\\x1b[2J\\x0a"},
        {"\xc2\x9b", "\\xc2\\x9b"},          {"\xe2\x80\xae", "\\xe2\\x80\\xae"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, {"cut\xe2\x82", "cut\\xe2\\x82"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        text_append_printable(&out, cases[i][0], false);
        assert_string_equal(buffer_text(&out), cases[i][1]);
        buffer_free(&out);
    }
}

static void lines_read_the_same_however_they_end(void **state)
{
    (void)state;
    char text[] = "\xef\xbb\xbf one \r\n\r\ntwo\rthree", *rest = text;
    assert_string_equal(text_next_line(&rest), "one");
    assert_string_equal(text_next_line(&rest), "two");
    assert_string_equal(text_next_line(&rest), "three");
    assert_null(text_next_line(&rest));
}

static void id_lists_round_trip(void **state)
{
    (void)state;
    id_list list = {0};
    struct buffer out = {0};
    assert_true(id_list_parse(&list, "8, 0-3,2\n", 9));
    ids_format(&out, list.items, list.count);
    assert_string_equal(buffer_text(&out), "0-3,8");
    assert_false(id_list_parse(&list, "9", 9));
    assert_false(id_list_parse(&list, "3-1", 9));
    assert_false(id_list_parse(&list, "1,,2", 9));
    buffer_free(&out);
    VEC_FREE(&list);
}

static bool fail_from_fifty(void *context, unsigned worker, size_t job, struct error *error)
{
    (void)worker;
    ((int *)context)[job]++;
    return job < 50 || FAIL(error, ERROR_INPUT, "job %zu", job);
}

static void a_pool_reports_its_first_failure(void **state)
{
    (void)state;
    int runs[100] = {0};
    struct error error;
    assert_false(pool_run(4, COUNT_OF(runs), fail_from_fifty, runs, &error));
    assert_string_equal(error.message, "job 50");
    for (size_t job = 0; job <= 50; job++)
        assert_int_equal(runs[job], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(equal_strings_are_interned_once),
        cmocka_unit_test(a_cursor_stays_failed),
        cmocka_unit_test(names_become_printable),
        cmocka_unit_test(lines_read_the_same_however_they_end),
        cmocka_unit_test(id_lists_round_trip),
        cmocka_unit_test(a_pool_reports_its_first_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
