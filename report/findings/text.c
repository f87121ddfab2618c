#include "report/findings/text.h"

#include "c2c/model/thresholds.h"
#include "report/findings/costs.h"
#include "report/findings/kernel_time.h"
#include "report/findings/sections.h"
#include "report/findings/waits.h"
#include "report/findings/wording.h"
#include "report/profile/text.h"
#include "report/tables/grid.h"

enum {
    /* Few enough that the first finding's picture is on the first screen too. */
    LISTED_FIRST = 5,
    ALWAYS_EXPLAINED = 3,
    USUALLY_EXPLAINED = 10,
    LISTED_LAST = 20,
    USUAL_HINTS = 5,
    USUAL_WAITS = 3,
    USUAL_KERNEL_ROWS = 5,
    SCREEN_ROWS = 24,
};

#define SMALL_SHARE 0.01

static void show_findings_table(struct page *page, const struct view *view, size_t first,
                                size_t end)
{
    struct grid grid;
    grid_start(&grid, view, finding_columns, 2);
    for (size_t i = first; i < end; i++) {
        struct table_row row = finding_row(view->analysis, i);
        grid_measure(&grid, page, &row);
    }
    grid_fit(&grid, page);
    grid_heading(&grid, page);
    for (size_t i = first; i < end; i++) {
        struct table_row row = finding_row(view->analysis, i);
        grid_row(&grid, page, &row);
    }
}

static size_t findings_to_explain(const struct view *view)
{
    size_t count = view_finding_count(view, USUALLY_EXPLAINED);
    while (!view->top && !view->show_all && count > ALWAYS_EXPLAINED &&
           view->analysis->findings.items[count - 1].share < SMALL_SHARE)
        count--;
    return count;
}

static void show_smaller_findings(struct page *page, const struct view *view, size_t first)
{
    size_t total = view->analysis->findings.count;
    size_t end = view_finding_count(view, first + LISTED_LAST);
    if (first == total)
        return;
    page_end_line(page);
    page_heading(page, STYLE_STRONG, say_count(page_draft(page), total - first, "smaller finding"),
                 NULL);
    if (end > first)
        show_findings_table(page, view, first, end);
    page_paragraph(page, STYLE_FAINT, 2,
                   "--top N explains the first N findings, --show-all every one.");
}

static void show_number_of_hints(struct page *page, const struct analysis *analysis)
{
    if (!analysis->hints.count)
        return;
    struct buffer *text = page_draft(page);
    buffer_puts(text, "--stdio adds ");
    say_count(text, analysis->hints.count, "hint");
    buffer_puts(text, " about other costs of memory.");
    page_paragraph(page, STYLE_FAINT, 0, buffer_text(text));
}

static void write_findings(struct page *page, FILE *out, const struct view *view,
                           const struct text_format *format)
{
    const struct analysis *analysis = view->analysis;
    bool is_brief = format->extent == TEXT_BRIEF && !view->show_all && analysis->findings.count;
    size_t count = findings_to_explain(view);
    if (is_brief)
        show_number_of_hints(page, analysis);
    if (analysis->waits_lead)
        show_waits(page, view, USUAL_WAITS);
    if (count > 1) {
        page_end_line(page);
        show_findings_table(page, view, 0, min_u64(count, LISTED_FIRST));
    }
    for (size_t i = 0; i < count && !ferror(out); i++) {
        const struct finding *finding = &analysis->findings.items[i];
        page_end_line(page);
        /* A lone finding shares its screen with the headline. */
        bool is_lone = count == 1 && !analysis->waits_lead;
        size_t rows = SCREEN_ROWS - min_u64(is_lone ? page->line_count : 1, SCREEN_ROWS);
        page_flush(page, out, format->colour);
        if (is_brief) {
            show_finding_within(page, view, finding, rows);
        } else {
            show_finding_heading(page, analysis, finding);
            show_finding_body(page, view, finding->lines.items[0], view->show_all);
        }
    }
    show_smaller_findings(page, view, count);
    if (view->costs && analysis->findings.count > 1)
        show_measured_costs(page, view, view_finding_count(view, count + LISTED_LAST));
    if (!analysis->waits_lead)
        show_waits(page, view, USUAL_WAITS);
    if (format->extent != TEXT_BRIEF || view->show_all || analysis->kernel.share >= LEAST_PART)
        show_kernel_time(page, analysis, view->show_all ? SIZE_MAX : USUAL_KERNEL_ROWS);
    if (!is_brief)
        show_hints(page, analysis, view->show_all ? SIZE_MAX : USUAL_HINTS);
}

bool report_text(FILE *out, const struct view *view, const struct text_format *format,
                 struct error *error)
{
    const struct analysis *analysis = view->analysis;
    struct page page = {.width = format->width, .ascii = format->ascii};
    bool done = true, only_statistics = format->extent == TEXT_ONLY_STATISTICS;
    show_headline(&page, analysis, format->extent == TEXT_BRIEF);
    if (!only_statistics)
        write_findings(&page, out, view, format);
    if (view->profile && view->profile->scan.samples) {
        page_end_line(&page);
        show_profile(&page, view, true);
    }
    if (analysis->source && format->extent != TEXT_BRIEF) {
        page_end_line(&page);
        show_statistics(&page, view, only_statistics || view_has_levels(view));
    }
    if (format->extent == TEXT_WITH_TABLES)
        done = show_line_tables(&page, view, out, format->colour);
    page_flush(&page, out, format->colour);
    done = done && !page_failed(&page);
    page_free(&page);
    return done || FAIL_MEMORY(error);
}
