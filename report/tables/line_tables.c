/* The two tables of perf c2c: the lines, and the accesses within each. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/findings/chains.h"
#include "report/findings/sections.h"
#include "report/findings/wording.h"
#include "report/tables/grid.h"

enum {
    INDENT = 2,
    USUAL_LINES = 50,
    USUAL_CHAINS = 2,
    USUAL_CALLERS = 4,
};

struct ranked_line {
    uint64_t metric;
    size_t index; /* in the analysis, so by cost */
};

struct tables {
    struct page *page;
    const struct view *view;
    FILE *out;
    bool colour;
    VEC(struct ranked_line) lines;
};

static int by_metric(const void *left, const void *right)
{
    const struct ranked_line *a = left, *b = right;
    return a->metric != b->metric ? compare_u64(b->metric, a->metric)
                                  : compare_u64(a->index, b->index);
}

/* A source that knows no snoops still lists its lines, unless remote ones are asked for. */
static bool needs_snoop(const struct view *view)
{
    if (view->show_all || view->display == DISPLAY_DEFAULT || view->display == DISPLAY_TOTAL_HITM)
        return false;
    return view->display == DISPLAY_REMOTE_HITM || view_has_levels(view);
}

static bool rank_lines(struct tables *tables)
{
    const struct view *view = tables->view;
    const struct analysis *analysis = view->analysis;
    const struct finding *end = analysis->findings.items + view_finding_count(view, SIZE_MAX);
    uint64_t metric = view_metric(view);
    for (size_t i = 0; i < analysis->lines.count; i++) {
        const struct line *line = analysis->lines.items[i];
        struct ranked_line ranked = {counts_sum(&line->counts, metric), i};
        if (line->finding < end && (ranked.metric || !needs_snoop(view)) &&
            !VEC_PUSH(&tables->lines, ranked))
            return false;
    }
    VEC_SORT(&tables->lines, by_metric);
    if (!view->show_all)
        tables->lines.count = min_u64(tables->lines.count, max_u64(view->top, USUAL_LINES));
    return true;
}

static struct table_row ranked_row(const struct tables *tables, size_t rank)
{
    const struct analysis *analysis = tables->view->analysis;
    return line_row(analysis, analysis->lines.items[tables->lines.items[rank].index], rank);
}

/* False once the reader has gone. */
static bool pass_on(const struct tables *tables)
{
    if (tables->out)
        page_flush(tables->page, tables->out, tables->colour);
    return !tables->out || !ferror(tables->out);
}

static void show_lines(const struct tables *tables)
{
    struct page *page = tables->page;
    struct grid grid;
    grid_start(&grid, tables->view, line_columns, INDENT);
    for (size_t i = 0; i < tables->lines.count; i++) {
        struct table_row row = ranked_row(tables, i);
        grid_measure(&grid, page, &row);
    }
    grid_fit(&grid, page);
    page_heading(page, STYLE_STRONG, "Shared Data Cache Line Table", NULL);
    grid_heading(&grid, page);
    for (size_t i = 0; i < tables->lines.count && pass_on(tables); i++) {
        struct table_row row = ranked_row(tables, i);
        grid_row(&grid, page, &row);
    }
    size_t left_out = tables->view->analysis->lines.count - tables->lines.count;
    if (left_out) {
        page_printf(page, STYLE_FAINT, "  and %s; --show-all lists them",
                    say_count(page_draft(page), left_out, "more line"));
        page_end_line(page);
    }
}

static void show_line_heading(struct page *page, const struct grid *grid,
                              const struct table_row *row)
{
    page_printf(page, STYLE_STRONG, "  %zu. 0x%" PRIx64 "  ", row->number, row->line->address);
    page_put(page, verdict_style(row->verdict), verdict_label(row->verdict));
    page_put(page, STYLE_PLAIN, " in ");
    page_put_name(page, STYLE_NAME, row->name, view_name_width(grid->view));
    for (const struct grid_column *at = grid->columns; at->spec->kind == CELL_PERCENT; at++)
        page_printf(page, STYLE_FAINT, "%s %s %" PRIu64, at == grid->columns ? ":" : ",",
                    at->spec->title, counts_sum(row->counts, at->spec->argument));
    page_end_line(page);
}

static void show_pareto(const struct tables *tables)
{
    struct page *page = tables->page;
    const struct view *view = tables->view;
    struct chain_format chains = view->chains;
    bool as_perf = chains.layout != CHAINS_LISTED; /* the usual folding below is still ours */
    if (!chains.is_chosen && !view->show_all) {
        chains.limit = USUAL_CHAINS;
        chains.depth = USUAL_CALLERS;
        chains.layout = CHAINS_FOLDED;
    }
    struct grid grid;
    grid_start(&grid, view, pareto_columns, 2 * INDENT);
    for (size_t rank = 0; rank < tables->lines.count; rank++) {
        const struct line *line = ranked_row(tables, rank).line;
        for (size_t i = 0; i < line->accesses.count; i++) {
            struct table_row row = access_row(view->analysis, line, i);
            grid_measure(&grid, page, &row);
        }
    }
    grid_fit(&grid, page);
    page_heading(page, STYLE_STRONG, "Shared Cache Line Distribution Pareto", NULL);
    grid_heading(&grid, page);
    for (size_t rank = 0; rank < tables->lines.count && pass_on(tables); rank++) {
        struct table_row heading = ranked_row(tables, rank);
        page_end_line(page);
        show_line_heading(page, &grid, &heading);
        for (size_t i = 0; i < heading.line->accesses.count; i++) {
            struct table_row row = access_row(view->analysis, heading.line, i);
            grid_row(&grid, page, &row);
            if (chains.hidden)
                continue;
            if (as_perf)
                show_chains_as_perf(page, &chains, row.access);
            else
                show_chains(page, &chains, row.access, 4 * INDENT);
        }
    }
}

static void show_none_snooped(struct page *page, const struct view *view)
{
    page_end_line(page);
    page_printf(page, STYLE_FAINT, "No line has a %s; --show-all lists %s",
                view->display == DISPLAY_PEER          ? "peer snoop"
                : view->display == DISPLAY_REMOTE_HITM ? "remote HITM"
                                                       : "local HITM",
                say_count(page_draft(page), view->analysis->lines.count, "other line"));
    page_end_line(page);
}

bool show_line_tables(struct page *page, const struct view *view, FILE *out, bool colour)
{
    struct tables tables = {.page = page, .view = view, .out = out, .colour = colour};
    bool ranked = rank_lines(&tables);
    if (ranked && tables.lines.count) {
        page_end_line(page);
        show_lines(&tables);
        page_end_line(page);
        show_pareto(&tables);
    } else if (ranked && view->analysis->lines.count && needs_snoop(view)) {
        show_none_snooped(page, view);
    }
    VEC_FREE(&tables.lines);
    return ranked;
}
