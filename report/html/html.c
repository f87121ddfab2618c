#include "report/html/html.h"

#include "c2c/model/thresholds.h"
#include "report/findings/chains.h"
#include "report/findings/costs.h"
#include "report/findings/kernel_time.h"
#include "report/findings/overview.h"
#include "report/findings/sections.h"
#include "report/findings/waits.h"
#include "report/findings/wording.h"
#include "report/html/html_parts.h"
#include "report/tables/cells.h"

enum {
    USUAL_FINDINGS = 100,
    MOST_LINES = 4,
    MOST_ROWS = 200,
    KERNEL_ROWS = 20,
    PAGE_WIDTH = 120,
    MOST_DISPENSABLE = 6,
};

/* The columns that a narrow terminal drops first are not worth a scroll bar here. */
static bool is_shown(const struct html *html, const struct column *column)
{
    return column->drop <= MOST_DISPENSABLE && column_is_shown(html->view, column);
}

static void start_table(struct html *html, const struct column *column)
{
    fputs("<div class=wide><table><tr>", html->out);
    for (; column->kind != CELL_END; column++)
        if (is_shown(html, column))
            fprintf(html->out, "<th%s>%s", column_is_number(column) ? " class=number" : "",
                    column->title);
}

static void write_row(struct html *html, const struct column *column, struct table_row row,
                      bool linked)
{
    fputs("\n<tr>", html->out);
    for (; column->kind != CELL_END; column++) {
        if (!is_shown(html, column))
            continue;
        struct cell cell = cell_of(&html->page, html->view, column, &row);
        bool is_link = linked && column->kind == CELL_NAME;
        fprintf(html->out, "<td class=\"%s%s\">", html_class(cell.style),
                column_is_number(column) ? " number"
                : column_is_text(column) ? " text"
                                         : "");
        if (is_link)
            fprintf(html->out, "<a href=\"#finding-%zu\">", row.number);
        html_text(html, cell.text);
        fputs(is_link ? "</a>" : "", html->out);
    }
}

static void end_table(struct html *html, size_t left_out, const char *noun)
{
    fputs("</table></div>\n", html->out);
    if (left_out)
        fprintf(html->out, "<p class=faint>%s not shown.</p>\n",
                say_count(page_draft(&html->page), left_out, noun));
}

static void write_term(struct html *html, enum style style, const char *term, const char *text)
{
    if (*text) {
        html_element(html, "dt", style, term);
        html_element(html, "dd", STYLE_PLAIN, text);
    }
}

static void write_explanation(struct html *html, const struct finding *finding)
{
    struct page *page = &html->page;
    fputs("<dl>", html->out);
    write_term(
        html, STYLE_PLAIN, "Data",
        say_data(page_draft(page), finding, finding->lines.items[0], view_name_width(html->view)));
    write_term(html, STYLE_PLAIN, "Evidence", say_basis(page_draft(page), finding));
    write_term(html, STYLE_PLAIN, measured_label(html->view),
               say_measured(page_draft(page), html->view, finding));
    write_term(html, STYLE_PLAIN, "Callers", say_callers(page_draft(page), finding, true));
    write_term(html, STYLE_GOOD, "Fix", finding->advice.summary);
    if (finding->advice.code) {
        fputs("<dt></dt><dd>", html->out);
        show_code(page, finding->advice.code, 0);
        html_page(html);
        fputs("</dd>", html->out);
    }
    write_term(html, STYLE_PLAIN, "Effect", say_effect(page_draft(page), &finding->advice));
    write_term(html, STYLE_PLAIN, "Note", finding->advice.notes ? finding->advice.notes : "");
    if (show_patch(page, html->view, finding)) {
        html_element(html, "dt", STYLE_GOOD, "Patch");
        fputs("<dd>", html->out);
        html_page(html);
        fputs("</dd>", html->out);
    }
    fputs("</dl>\n", html->out);
}

static void write_accesses(struct html *html, const struct line *line)
{
    size_t count = min_u64(line->accesses.count, MOST_ROWS);
    fputs("<details><summary>Accesses, call chains and rivals</summary>\n", html->out);
    start_table(html, access_columns);
    for (size_t i = 0; i < count; i++)
        write_row(html, access_columns, access_row(html->view->analysis, line, i), false);
    end_table(html, line->accesses.count - count, "more row");
    for (size_t i = 0; i < count && !html->view->chains.hidden; i++) {
        const struct access *access = &line->accesses.items[i];
        if (!access->chains.count)
            continue;
        show_access_heading(&html->page, access);
        show_chains(&html->page, &html->view->chains, access, 2);
        page_end_line(&html->page);
    }
    show_rivals(&html->page, line);
    html_page(html);
    fputs("</details>\n", html->out);
}

static void write_other_lines(struct html *html, const struct finding *finding)
{
    if (finding->lines.count < 2)
        return;
    fputs("<details><summary>The next costliest lines</summary>\n", html->out);
    for (size_t i = 1; i < min_u64(finding->lines.count, MOST_LINES); i++)
        html_line_map(html, finding->lines.items[i]);
    fputs("</details>\n", html->out);
}

static void write_finding(struct html *html, size_t index)
{
    const struct analysis *analysis = html->view->analysis;
    const struct finding *finding = &analysis->findings.items[index];
    const struct line *line = finding->lines.items[0];
    fprintf(html->out, "<section id=finding-%zu><header>", index + 1);
    html_element(html, "h2", verdict_style(finding->verdict),
                 say_title(page_draft(&html->page), analysis, finding));
    html_element(html, "b", STYLE_PLAIN,
                 say_cost(page_draft(&html->page), analysis, finding->share));
    fputs("</header>", html->out);
    html_element(html, "p", STYLE_PLAIN, verdict_meaning(finding->verdict));
    html_line_map(html, line);
    size_t count = min_u64(finding->fields.count, MOST_ROWS);
    start_table(html, field_columns);
    for (size_t i = 0; i < count; i++)
        write_row(html, field_columns, field_row(analysis, finding, i), false);
    end_table(html, finding->fields.count - count, "more field");
    write_explanation(html, finding);
    html_timeline(html, line);
    write_accesses(html, line);
    write_other_lines(html, finding);
    fputs("</section>\n", html->out);
}

static void write_waits(struct html *html)
{
    wait_span waits = html->view->analysis->waits;
    for (size_t i = 0; i < min_u64(waits.count, USUAL_FINDINGS); i++) {
        const struct wait *wait = &waits.items[i];
        fprintf(html->out, "<section id=wait-%zu><header>", i + 1);
        html_element(html, "h2", STYLE_WARNING, say_wait_title(page_draft(&html->page), wait));
        html_element(html, "b", STYLE_PLAIN, say_wait_cost(page_draft(&html->page), wait));
        fputs("</header>", html->out);
        show_wait_body(&html->page, html->view, wait, true);
        html_page(html);
        fputs("</section>\n", html->out);
    }
}

static void write_head(struct html *html)
{
    const struct analysis *analysis = html->view->analysis;
    struct page *page = &html->page;
    fputs("<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
          "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
          "<meta http-equiv=Content-Security-Policy "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>auxc2c: ",
          html->out);
    html_text(html, analysis->path);
    fprintf(html->out, "</title>\n<style>\n%s</style>\n<p class=faint>auxc2c %s, on ",
            html_style_sheet, AUXC2C_VERSION);
    html_text(html, analysis->path);
    fputs("</p>\n", html->out);
    html_element(html, "h1", headline_style(analysis), say_headline(page_draft(page), analysis));
    html_element(html, "p", STYLE_FAINT, say_evidence(page_draft(page), analysis));
    html_element(html, "p", STYLE_FAINT, say_account(page_draft(page), analysis));
    html_element(html, "p", STYLE_PLAIN, say_outcome(page_draft(page), analysis));
    for (enum blind_cause cause = 0; cause < BLIND_CAUSES; cause++)
        html_element(html, "p", STYLE_FAINT,
                     say_blind_spot(page_draft(page), analysis, cause, NOTABLE_SHARE));
    html_element(html, "p", STYLE_PLAIN, say_below_floor(page_draft(page), analysis));
    html_element(html, "p", STYLE_FAINT, say_minor_waits(page_draft(page), analysis));
    html_element(html, "p", STYLE_FAINT, say_unknown_waits(page_draft(page), analysis, false));
    VEC_EACH (warning, &analysis->warnings)
        html_element(html, "p", STYLE_WARNING, *warning);
}

static bool write_expert_part(struct html *html)
{
    if (html->view->analysis->kernel.functions.count) {
        fputs("<section id=kernel>", html->out);
        show_kernel_time(&html->page, html->view->analysis, KERNEL_ROWS);
        html_page(html);
        fputs("</section>\n", html->out);
    }
    if (html->view->analysis->hints.count) {
        fputs("<section>", html->out);
        show_hints(&html->page, html->view->analysis, MOST_ROWS);
        html_page(html);
        fputs("</section>\n", html->out);
    }
    fputs("<section><details><summary>The statistics and tables of perf c2c</summary>", html->out);
    show_statistics(&html->page, html->view, view_has_levels(html->view));
    bool shown = show_line_tables(&html->page, html->view, NULL, false);
    html_page(html);
    fputs("</details></section>\n", html->out);
    return shown;
}

bool report_html(FILE *out, const struct view *view, struct error *error)
{
    const struct analysis *analysis = view->analysis;
    struct html html = {.out = out, .view = view, .page = {.width = PAGE_WIDTH}};
    size_t count = view_finding_count(view, USUAL_FINDINGS);
    write_head(&html);
    if (analysis->waits_lead)
        write_waits(&html);
    if (analysis->findings.count > 1) {
        fputs("<section>", out);
        start_table(&html, finding_columns);
        for (size_t i = 0; i < count; i++)
            write_row(&html, finding_columns, finding_row(analysis, i), true);
        end_table(&html, analysis->findings.count - count, "more finding");
        fputs("</section>\n", out);
    }
    for (size_t i = 0; i < count && !ferror(out); i++)
        write_finding(&html, i);
    if (!analysis->waits_lead)
        write_waits(&html);
    bool done = !analysis->source || write_expert_part(&html);
    fputs("</html>\n", out);
    done = done && !page_failed(&html.page) && !html.printable.failed;
    page_free(&html.page);
    buffer_free(&html.printable);
    return done || FAIL_MEMORY(error);
}
