#include "report/findings/kernel_time.h"

#include <stdio.h>

#include "c2c/model/thresholds.h"
#include "report/findings/wording.h"

enum {
    SHARE_WIDTH = 7,
    NAME_COLUMN = 9,
    NAME_WIDTH = 40,
};

static void show_list(struct page *page, const char *title, kernel_shares shares, size_t most)
{
    page_pad_to(page, 2);
    page_put(page, STYLE_STRONG, title);
    page_end_line(page);
    for (const struct kernel_share *at = shares.items;
         at < shares.items + min_u64(shares.count, most); at++) {
        if (at > shares.items && at->share < DISPLAY_FLOOR && most != SIZE_MAX)
            break;
        page_fit(page, STYLE_PLAIN, say_share(page_draft(page), at->share), SHARE_WIDTH,
                 ALIGN_RIGHT);
        page_pad_to(page, NAME_COLUMN);
        page_put_name(page, STYLE_NAME, at->name,
                      (unsigned)min_u64(NAME_WIDTH, page_columns_left(page)));
        struct buffer *rest = page_draft(page);
        if (at->where)
            buffer_printf(rest, ", %s", at->where);
        if (at->called)
            buffer_printf(rest, ", through %s", at->called);
        page_put_name(page, STYLE_PLAIN, buffer_text(rest), page_columns_left(page));
        page_end_line(page);
    }
}

void show_kernel_time(struct page *page, const struct analysis *analysis, size_t most)
{
    const struct kernel_time *time = &analysis->kernel;
    if (!time->functions.count)
        return;
    char cost[64];
    snprintf(cost, sizeof cost, "%s", say_cost(page_draft(page), analysis, time->share));
    page_end_line(page);
    page_heading(page, STYLE_STRONG, "In the kernel", cost);
    show_list(page, "By function", time->functions, most);
    show_list(page, "By the code that called in", time->callers, most);
}
