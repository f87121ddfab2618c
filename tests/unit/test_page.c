#include <locale.h>

#include "report/page/page.h"
#include "support/unit.h"

static const char *const awkward[] = {
    "",
    "plain",
    "two  words",
    "名前空間::計数器",
    "e\xcc\x81te\xcc\x81",
    "\x1b[2J\x01z\n",
    "\xff\xc3",
    "a_word_that_is_far_too_long_for_any_line_of_this_page and more",
};

static void fitted_text_takes_exactly_its_width(void **state)
{
    (void)state;
    for (unsigned variant = 0; variant < 6; variant++) {
        struct page page = {.ascii = variant % 2};
        for (size_t i = 0; i < COUNT_OF(awkward); i++) {
            for (unsigned width = 0; width < 40; width++) {
                page_fit(&page, STYLE_PLAIN, awkward[i], width, (enum alignment)(variant / 2));
                assert_int_equal(page_measure(&page, buffer_text(&page.text)), width);
                page_clear(&page);
            }
        }
        page_free(&page);
    }
}

static void cutting_keeps_the_end_that_was_asked_for(void **state)
{
    (void)state;
    struct page page = {.ascii = true};
    page_fit(&page, STYLE_PLAIN, "pool.shards[3].lock", 12, ALIGN_NAME);
    page_fit(&page, STYLE_PLAIN, "42", 4, ALIGN_RIGHT);
    page_fit(&page, STYLE_PLAIN, " worker", 5, ALIGN_LEFT);
    assert_string_equal(buffer_text(&page.text), "pool.sh~lock  42 wor~");
    page_free(&page);
}

static void paragraphs_stay_on_the_page(void **state)
{
    (void)state;
    struct page page = {.width = 24};
    for (size_t i = 0; i < COUNT_OF(awkward); i++)
        page_paragraph(&page, STYLE_PLAIN, 2, awkward[i]);
    size_t lines = 0;
    const char *at = buffer_text(&page.text);
    for (struct styled_run run = {0}; page_next_run(&at, &run); lines++) {
        assert_true(run.ends_line && run.style == STYLE_PLAIN);
        buffer_append(page_draft(&page), run.text, run.size);
        assert_in_range(page_measure(&page, buffer_text(&page.draft)), 0, page.width);
    }
    assert_int_equal(lines, page.line_count);
    page_free(&page);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fitted_text_takes_exactly_its_width),
        cmocka_unit_test(cutting_keeps_the_end_that_was_asked_for),
        cmocka_unit_test(paragraphs_stay_on_the_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
