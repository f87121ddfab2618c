#include "report/line_map.h"
#include "report/sections.h"
#include "report/wording.h"
#include "tui/code.h"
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
        page_put(page, verdict_style(finding->verdict),
                 say_title(page_draft(page), analysis, finding));
        page_end_line(page);
    }
}

static void write_access_preview(struct viewer *viewer, const struct access *access, unsigned rows)
{
    struct page *page = &viewer->page;
    show_access_heading(page, access);
    if (!viewer->previews_callers) {
        show_source(page, viewer->line, access, (rows - 2) / 2);
        return;
    }
    show_chains(page, &viewer->view.chains, access, 1);
    if (!access->chains.count)
        show_no_chains(page);
}

/* With `detail` 2 it is all there is to say; 1 has the map and the advice; 0 not its code. */
static void write_line_preview(struct viewer *viewer, const struct line *line, unsigned rows,
                               int detail)
{
    struct page *page = &viewer->page;
    page_clear(page);
    show_finding_heading(page, viewer->view.analysis, line->finding);
    if (detail == 2) {
        show_finding_body(page, &viewer->view, line, false);
        return;
    }
    struct advice advice = line->finding->advice;
    if (!detail)
        advice.code = NULL;
    show_line_map(page, viewer->view.analysis, line,
                  max_u64((rows - MAP_ROWS_BESIDE_THREADS) * 2 / 3, 2));
    page_end_line(page);
    show_advice(page, &advice);
}

void write_preview(struct viewer *viewer, const struct list *list, unsigned rows)
{
    struct row row = list_row(list, list->selected);
    if (row.rollup) {
        write_rollup_preview(viewer, row.rollup, rows);
    } else if (list->kind == LIST_ACCESSES) {
        write_access_preview(viewer, row.access, rows);
    } else {
        int detail = 2;
        do
            write_line_preview(viewer, row.line, rows, detail);
        while (viewer->page.line_count > rows && detail--);
    }
}
