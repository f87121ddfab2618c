#include "report/findings/chains.h"
#include "report/findings/line_map.h"
#include "report/findings/sections.h"
#include "report/findings/wording.h"
#include "tui/state.h"

enum {
    MAP_ROWS_BESIDE_THREADS = 6,
};

static void write_rollup_preview(struct viewer *viewer, const struct rollup *rollup, unsigned rows)
{
    struct page *page = &viewer->page;
    const struct analysis *analysis = viewer->view.analysis;
    page_heading(page, STYLE_NAME, rollup->name, NULL);
    for (size_t i = 0; i < min_u64(rollup->findings.count, rows); i++) {
        const struct finding *finding = rollup->findings.items[i];
        page_fit(page, STYLE_PLAIN, say_share(page_draft(page), finding->share), 7, ALIGN_RIGHT);
        page_put(page, STYLE_PLAIN, "  ");
        page_put_name(page, verdict_style(finding->verdict),
                      say_title(page_draft(page), analysis, finding), page_columns_left(page));
        page_end_line(page);
    }
}

static void write_access_preview(struct viewer *viewer, const struct access *access, unsigned rows)
{
    struct page *page = &viewer->page;
    show_access_heading(page, access);
    if (!viewer->previews_callers) {
        struct code_place place = {access->pid, access->time, access_own_place(access).ip};
        write_code_preview(viewer, page, &place, rows - 1);
        return;
    }
    show_chains(page, &viewer->view.chains, access, 1);
    if (!access->chains.count)
        show_no_chains(page);
}

/* Each takes fewer rows than the one before. */
enum detail {
    DETAIL_ALL,
    DETAIL_ADVICE,
    DETAIL_WITHOUT_EFFECT,
    DETAIL_WITHOUT_CODE,
};

static void write_line_preview(struct viewer *viewer, const struct line *line, unsigned rows,
                               enum detail detail)
{
    struct page *page = &viewer->page;
    page_clear(page);
    show_finding_heading(page, viewer->view.analysis, line->finding);
    if (detail == DETAIL_ALL) {
        show_finding_body(page, &viewer->view, line, false);
        return;
    }
    struct advice advice = line->finding->advice;
    if (detail == DETAIL_WITHOUT_EFFECT)
        advice = (struct advice){
            .summary = advice.summary, .code = advice.code, .extra_bytes = -1, .removed_share = -1};
    if (detail == DETAIL_WITHOUT_CODE)
        advice.code = NULL;
    show_line_map(page, viewer->view.analysis, line,
                  max_u64((rows - MAP_ROWS_BESIDE_THREADS) * 2 / 3, 2));
    page_end_line(page);
    show_advice(page, &advice);
}

void write_preview(struct viewer *viewer, const struct list *list, unsigned rows)
{
    struct table_row row = list_row(list, list->selected);
    if (row.rollup) {
        write_rollup_preview(viewer, row.rollup, rows);
    } else if (list->kind == LIST_ACCESSES) {
        write_access_preview(viewer, row.access, rows);
    } else {
        enum detail detail = DETAIL_ALL;
        do
            write_line_preview(viewer, row.line, rows, detail);
        while (viewer->page.line_count > rows && detail++ < DETAIL_WITHOUT_CODE);
    }
}
