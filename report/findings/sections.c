#include "report/findings/sections.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "c2c/model/thresholds.h"
#include "report/findings/costs.h"
#include "report/findings/line_map.h"
#include "report/findings/overview.h"
#include "report/findings/waits.h"
#include "report/findings/wording.h"
#include "report/tables/grid.h"

enum {
    INDENT = 2,
    LABEL_WIDTH = 12,
    USUAL_THREADS = 6,
    USUAL_FIELDS = 6,
    FEWEST_ROWS = 3,
    MOST_ROWS = 200,
};

/* Each takes fewer rows than the one before. */
enum brevity {
    BREVITY_NONE,
    BREVITY_USUAL,
    BREVITY_WITHOUT_MEANING,
    BREVITY_DENSE_ADVICE,
    BREVITY_WITHOUT_SURE_EVIDENCE,
    BREVITY_DENSE,
    BREVITY_FEWEST_ROWS,
};

static void show_if_any(struct page *page, enum style style, const char *text)
{
    if (*text)
        page_paragraph(page, style, 0, text);
}

void show_headline(struct page *page, const struct analysis *analysis, bool is_brief)
{
    page_paragraph(page, headline_style(analysis), 0, say_headline(page_draft(page), analysis));
    if (analysis->source)
        page_paragraph(page, STYLE_FAINT, 0, say_evidence(page_draft(page), analysis));
    show_if_any(page, STYLE_FAINT, say_account(page_draft(page), analysis));
    show_if_any(page, analysis->findings.count ? STYLE_WARNING : STYLE_PLAIN,
                say_outcome(page_draft(page), analysis));
    for (enum blind_cause cause = 0; cause < BLIND_CAUSES; cause++)
        show_if_any(
            page, STYLE_FAINT,
            say_blind_spot(page_draft(page), analysis, cause,
                           is_brief && analysis->findings.count ? LEAST_PART : NOTABLE_SHARE));
    show_if_any(page, STYLE_PLAIN, say_below_floor(page_draft(page), analysis));
    show_if_any(page, STYLE_FAINT, say_minor_waits(page_draft(page), analysis));
    show_if_any(page, STYLE_FAINT, say_unknown_waits(page_draft(page), analysis, is_brief));
}

void show_labelled(struct page *page, enum style style, const char *label, const char *text)
{
    page_pad_to(page, INDENT);
    page_put(page, style, label);
    page_paragraph(page, STYLE_PLAIN, LABEL_WIDTH, text);
}

static void show_fields(struct page *page, const struct view *view, const struct finding *finding,
                        size_t most)
{
    size_t count = finding->fields.count > most + 1 ? most : finding->fields.count;
    if (!count)
        return;
    struct grid grid;
    grid_start(&grid, view, page->is_dense ? plain_field_columns : field_columns, INDENT);
    for (size_t i = 0; i < count; i++) {
        struct table_row row = field_row(view->analysis, finding, i);
        grid_measure(&grid, page, &row);
    }
    grid_fit(&grid, page);
    if (!page->is_dense)
        grid_heading(&grid, page);
    for (size_t i = 0; i < count; i++) {
        struct table_row row = field_row(view->analysis, finding, i);
        grid_row(&grid, page, &row);
    }
    if (count < finding->fields.count) {
        page_printf(page, STYLE_FAINT, "  and %zu more fields", finding->fields.count - count);
        page_end_line(page);
    }
    page_gap(page);
}

void show_code(struct page *page, const char *code, unsigned indent)
{
    while (*code) {
        size_t size = strcspn(code, "\n");
        buffer_append(page_draft(page), code, size);
        page_pad_to(page, indent);
        page_put(page, STYLE_NAME, buffer_text(&page->draft));
        page_end_line(page);
        code += size + (code[size] == '\n');
    }
}

void show_advice(struct page *page, const struct advice *advice)
{
    show_labelled(page, STYLE_GOOD, "Fix", advice->summary);
    if (advice->code) {
        page_gap(page);
        show_code(page, advice->code, LABEL_WIDTH);
        page_gap(page);
    }
    const char *effect = say_effect(page_draft(page), advice);
    if (*effect)
        show_labelled(page, STYLE_STRONG, "Effect", effect);
    if (advice->notes)
        show_labelled(page, STYLE_STRONG, "Note", advice->notes);
}

void show_finding_heading(struct page *page, const struct analysis *analysis,
                          const struct finding *finding)
{
    char cost[64];
    snprintf(cost, sizeof cost, "%s", say_cost(page_draft(page), analysis, finding->share));
    page_heading(page, verdict_style(finding->verdict),
                 say_title(page_draft(page), analysis, finding), cost);
}

static size_t rows_at(enum brevity brevity, size_t usual)
{
    return brevity == BREVITY_NONE         ? MOST_ROWS
           : brevity < BREVITY_FEWEST_ROWS ? usual
                                           : FEWEST_ROWS;
}

static void show_body(struct page *page, const struct view *view, const struct line *line,
                      enum brevity brevity)
{
    const struct analysis *analysis = view->analysis;
    const struct finding *finding = line->finding;
    bool is_sure = finding->confidence == CONFIDENCE_HIGH && !finding->only_hyperthreads &&
                   finding->is_measured == analysis->is_measured;
    page->is_dense = brevity >= BREVITY_DENSE;
    if (brevity < BREVITY_WITHOUT_MEANING) {
        page_paragraph(page, STYLE_PLAIN, INDENT, verdict_meaning(finding->verdict));
        page_gap(page);
    }
    show_line_map(page, analysis, line, rows_at(brevity, USUAL_THREADS));
    page_gap(page);
    show_fields(page, view, finding, rows_at(brevity, USUAL_FIELDS));
    show_labelled(page, STYLE_STRONG, "Data",
                  say_data(page_draft(page), finding, line, view_name_width(view)));
    if (*say_callers(page_draft(page), finding, brevity == BREVITY_NONE))
        show_labelled(page, STYLE_STRONG, "Callers", buffer_text(&page->draft));
    if (brevity < BREVITY_WITHOUT_SURE_EVIDENCE || !is_sure)
        show_labelled(page, STYLE_STRONG, "Evidence", say_basis(page_draft(page), finding));
    if (view->costs || brevity < BREVITY_FEWEST_ROWS)
        show_labelled(page, STYLE_STRONG, measured_label(view),
                      say_measured(page_draft(page), view, finding));
    page->is_dense = brevity >= BREVITY_DENSE_ADVICE;
    show_advice(page, &finding->advice);
    page->is_dense = false;
}

void show_finding_body(struct page *page, const struct view *view, const struct line *line,
                       bool in_full)
{
    show_body(page, view, line, in_full ? BREVITY_NONE : BREVITY_USUAL);
}

void show_finding_within(struct page *page, const struct view *view, const struct finding *finding,
                         size_t rows)
{
    enum brevity brevity = BREVITY_USUAL;
    do {
        page_clear(page);
        show_finding_heading(page, view->analysis, finding);
        show_body(page, view, finding->lines.items[0], brevity);
    } while (page->line_count > rows && brevity++ < BREVITY_FEWEST_ROWS);
}

void show_hints(struct page *page, const struct analysis *analysis, size_t most)
{
    if (!analysis->hints.count)
        return;
    page_end_line(page);
    page_heading(page, STYLE_STRONG, "Also worth a look", NULL);
    for (size_t i = 0; i < min_u64(analysis->hints.count, most); i++) {
        const struct hint *hint = &analysis->hints.items[i];
        page_fit(page, STYLE_PLAIN, say_share(page_draft(page), hint->share), 7, ALIGN_RIGHT);
        page_pad_to(page, 9);
        page_put_name(page, STYLE_NAME, hint->name, page_columns_left(page));
        page_end_line(page);
        page_paragraph(page, STYLE_PLAIN, 9, hint->text);
    }
    if (analysis->hints.count > most) {
        page_printf(page, STYLE_FAINT, "  and %zu more", analysis->hints.count - most);
        page_end_line(page);
    }
}

const char *say_access(struct buffer *title, const struct access *access)
{
    buffer_puts(title, !access->writes ? "Read of " : access->reads ? "Update of " : "Write to ");
    if (access->data->field)
        buffer_printf(title, "%s in ", access->data->field);
    else
        buffer_printf(title, "byte %" PRIu32 " in ", access->offset);
    return say_place(title, access->code, access->ip);
}

void show_access_heading(struct page *page, const struct access *access)
{
    page_heading(page, STYLE_STRONG, say_access(page_draft(page), access), NULL);
}

static const char *say_rival(struct buffer *out, const struct line *line, uint32_t id, bool is_node)
{
    VEC_EACH (thread, &line->threads)
        if (!is_node && thread->tid == id)
            return say_thread(out, thread);
    if (id == UNKNOWN_ID)
        buffer_puts(out, "unknown");
    else
        buffer_printf(out, "%s %" PRIu32, is_node ? "node" : "thread", id);
    return buffer_text(out);
}

static void show_rivalries(struct page *page, const struct line *line, const struct rivalry *rivals,
                           size_t count, bool of_nodes)
{
    enum {
        NAME_WIDTH = 24,
        NUMBER_WIDTH = 13
    };
    page_heading(page, STYLE_STRONG, of_nodes ? "Conflicts by NUMA node" : "Conflicts by thread",
                 NULL);
    if (!count) {
        page_paragraph(page, STYLE_FAINT, INDENT, "No pair was sampled.");
        return;
    }
    page_printf(page, STYLE_FAINT, "  %-*s %-*s%*s%*s", NAME_WIDTH, "Between", NAME_WIDTH, "and",
                NUMBER_WIDTH, "Other bytes", NUMBER_WIDTH, "Same bytes");
    page_end_line(page);
    for (const struct rivalry *at = rivals; at < rivals + min_u64(count, MOST_ROWS); at++) {
        for (int side = 0; side < 2; side++) {
            page_pad_to(page, side ? page->column + 1 : INDENT);
            page_fit(page, STYLE_PLAIN,
                     say_rival(page_draft(page), line, side ? at->second : at->first, of_nodes),
                     NAME_WIDTH, ALIGN_NAME);
        }
        page_fit(page, at->on_other_bytes ? STYLE_BAD : STYLE_FAINT,
                 say_number(page_draft(page), at->on_other_bytes), NUMBER_WIDTH, ALIGN_RIGHT);
        page_fit(page, at->on_same_bytes ? STYLE_SHARED : STYLE_FAINT,
                 say_number(page_draft(page), at->on_same_bytes), NUMBER_WIDTH, ALIGN_RIGHT);
        page_end_line(page);
    }
    if (count > MOST_ROWS) {
        page_printf(page, STYLE_FAINT, "  and %zu more pairs", count - MOST_ROWS);
        page_end_line(page);
    }
}

void show_rivals(struct page *page, const struct line *line)
{
    show_rivalries(page, line, line->thread_rivals.items, line->thread_rivals.count, false);
    page_end_line(page);
    show_rivalries(page, line, line->node_rivals.items, line->node_rivals.count, true);
}
