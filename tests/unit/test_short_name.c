#include "base/short_name.h"
#include "support/random.h"
#include "support/unit.h"

static void assert_shortens(const char *name, size_t columns, const char *wanted)
{
    struct buffer out = {0};
    assert_string_equal(name_shorten(&out, name, columns), wanted);
    buffer_free(&out);
}

static void arguments_and_namespaces_go_before_the_type_and_field(void **state)
{
    (void)state;
    const char *name = "app::store::Shard<std::vector<app::Key>, 8>.hits";
    assert_shortens(name, 48, name);
    assert_shortens(name, 47, "app::store::Shard<vector<Key>, 8>.hits");
    assert_shortens(name, 36, "app::store::Shard<vector<…>, 8>.hits");
    assert_shortens(name, 35, "store::Shard<vector<…>, 8>.hits");
    assert_shortens(name, 30, "store::Shard<…>.hits");
    assert_shortens(name, 19, "Shard<…>.hits");
    assert_shortens(name, 10, "Shard…hits");
}

static void each_language_keeps_what_tells_most(void **state)
{
    (void)state;
    assert_shortens("reference count of counters::Stats", 30, "reference count of Stats");
    assert_shortens("(anonymous namespace)::Pool.head", 20, "Pool.head");
    assert_shortens("example.org/team/cache.Shard.hits", 20, "cache.Shard.hits");
    assert_shortens("com.shop.cart.Cart.Totals.items", 20, "Cart.Totals.items");
    assert_shortens("main.part.RWMutex.readerCount", 22, "main.part.…readerCount");
    assert_shortens("app::work(int, long)::{lambda}::operator(), a.cpp:4", 40,
                    "work(…)::{lambda}::operator(), a.cpp:4");
    assert_shortens("app::io::Log::operator<<, log.cpp:9", 28, "Log::operator<<, log.cpp:9");
    assert_shortens("<app::Queue<fn() -> u8> as core::ops::Drop>::drop", 48,
                    "<app::Queue<fn() -> u8> as ops::Drop>::drop");
    assert_shortens("count_all_the_packets, stats.c:5", 20, "count_al…, stats.c:5");
    assert_shortens("名前空間::計数器.値", 9, "計数器.値");
}

static void ten_kilobytes_of_arguments(void **state)
{
    (void)state;
    struct buffer name = {0};
    buffer_puts(&name, "Big<0");
    for (unsigned i = 1; name.size < 10000; i++)
        buffer_printf(&name, ", %u", i);
    assert_shortens(buffer_text(&name), 60, "Big<…>");
    buffer_puts(&name, ">");
    assert_shortens(buffer_text(&name), 60, "Big<…>");
    buffer_free(&name);
}

static void any_text_comes_to_fit(void **state)
{
    (void)state;
    static const char *const pieces[] = {"<", ">",  "(", ")", "{",  "}",        "::",   ":",
                                         ".", ", ", "/", "a", "->", "operator", "\xff", "é"};
    uint64_t seed = 1;
    for (unsigned round = 0; round < 5000; round++) {
        struct buffer name = {0}, out = {0};
        for (uint64_t left = random_next(&seed) % 40; left; left--)
            buffer_puts(&name, pieces[random_next(&seed) % COUNT_OF(pieces)]);
        size_t columns = random_next(&seed) % 30, width = 0;
        for (const char *at = name_shorten(&out, buffer_text(&name), columns); *at; at++)
            width += (*at & 0xc0) != 0x80;
        assert_in_range(width, 0, columns);
        buffer_free(&name);
        buffer_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_and_namespaces_go_before_the_type_and_field),
        cmocka_unit_test(each_language_keeps_what_tells_most),
        cmocka_unit_test(ten_kilobytes_of_arguments),
        cmocka_unit_test(any_text_comes_to_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
