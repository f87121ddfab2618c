#include "report/findings/costs.h"

#include "report/findings/wording.h"

enum {
    COST_COLUMN = 15,
    NAME_COLUMN = 40,
};

static const char *worth_label(enum worth worth)
{
    static const char *const labels[] = {"No figure", "Harmless", "Uncertain", "Worth fixing"};
    return labels[worth];
}

static const char *say_interval(struct buffer *out, struct interval share)
{
    say_share(out, share.value);
    buffer_puts(out, " (");
    say_share(out, share.low);
    buffer_puts(out, " to ");
    say_share(out, share.high);
    buffer_puts(out, ")");
    return buffer_text(out);
}

const char *measured_label(const struct view *view)
{
    return view->costs ? "Measured" : "Share";
}

const char *say_measured(struct buffer *out, const struct view *view, const struct finding *finding)
{
    if (!view->costs) {
        buffer_printf(out, "%s at these accesses; 'auxc2c measure' tells the real gain.",
                      view->analysis->share_basis == SHARE_OF_CPU_TIME ? "Time spent" : "Sampled");
        return buffer_text(out);
    }
    const struct measured_cost *cost = &view->costs[finding - view->analysis->findings.items];
    buffer_printf(out, "%s. ", worth_label(cost->worth));
    if (cost->why_unknown) {
        buffer_puts(out, cost->why_unknown);
        return buffer_text(out);
    }
    buffer_puts(out, "Moving its lines costs ");
    say_interval(out, cost->cpu_share);
    buffer_printf(out, " of the CPU time, over %zu runs.", cost->pairs);
    return buffer_text(out);
}

void show_measured_costs(struct page *page, const struct view *view, size_t count)
{
    page_end_line(page);
    page_heading(page, STYLE_STRONG, "Measured cost", "of CPU time, with its 95% interval");
    for (size_t i = 0; i < count; i++) {
        const struct measured_cost *cost = &view->costs[i];
        page_pad_to(page, 2);
        page_put(page, cost->worth == WORTH_FIXING ? STYLE_BAD : STYLE_PLAIN,
                 worth_label(cost->worth));
        page_pad_to(page, COST_COLUMN);
        if (!cost->why_unknown)
            page_put(page, STYLE_PLAIN, say_interval(page_draft(page), cost->cpu_share));
        if (page->width < 2 * NAME_COLUMN)
            page_end_line(page);
        page_pad_to(page, page->column ? NAME_COLUMN : COST_COLUMN);
        page_put_name(page, STYLE_NAME, view->analysis->findings.items[i].name,
                      page_columns_left(page));
        page_end_line(page);
    }
}
