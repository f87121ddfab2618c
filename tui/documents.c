/* The tabs that are pages to read rather than lists. */
#include <string.h>

#include "report/findings/kernel_time.h"
#include "report/findings/line_map.h"
#include "report/findings/sections.h"
#include "report/findings/wording.h"
#include "tui/state.h"

enum {
    MOST_ENTRIES = 200,
    KERNEL_ROWS = 10,
};

static void show_warnings(struct page *page, const struct analysis *analysis)
{
    if (analysis->warnings.count) {
        page_end_line(page);
        page_heading(page, STYLE_WARNING, "Warnings", NULL);
    }
    VEC_EACH (warning, &analysis->warnings) {
        page_put(page, STYLE_WARNING, "  !");
        page_paragraph(page, STYLE_PLAIN, 4, *warning);
    }
}

static void show_overview(struct page *page, const struct analysis *analysis)
{
    show_headline(page, analysis, false);
    show_warnings(page, analysis);
    show_kernel_time(page, analysis, KERNEL_ROWS);
    show_hints(page, analysis, MOST_ENTRIES);
}

static void show_finding_advice(struct page *page, const struct view *view,
                                const struct finding *finding)
{
    const struct analysis *analysis = view->analysis;
    page_heading(page, STYLE_STRONG, "What to change", NULL);
    page_paragraph(page, STYLE_PLAIN, 2, verdict_meaning(finding->verdict));
    page_end_line(page);
    show_advice(page, &finding->advice);
    page_end_line(page);
    if (show_patch(page, view, finding))
        page_end_line(page);
    struct buffer *text = page_draft(page);
    buffer_puts(text, "It now costs ");
    say_cost(text, analysis, finding->share);
    buffer_puts(text, ". After the change, record again; 'auxc2c diff BEFORE AFTER' says whether "
                      "it worked.");
    page_paragraph(page, STYLE_FAINT, 2, buffer_text(text));
}

static void write_tab(struct viewer *viewer, struct page *page)
{
    const struct analysis *analysis = viewer->view.analysis;
    const struct line *line = viewer->line;
    switch (viewer->tab) {
    case TAB_SUMMARY:
        show_overview(page, analysis);
        page_end_line(page);
        show_statistics(page, &viewer->view, true);
        break;
    case TAB_MAP:
        show_finding_body(page, &viewer->view, line, true);
        break;
    case TAB_TIME:
        page_heading(page, STYLE_STRONG, "When the line was in use, and by whom", NULL);
        show_timeline(page, analysis, line, MOST_ENTRIES);
        if (line->handovers.count) {
            page_end_line(page);
            page_paragraph(page, STYLE_FAINT, 2,
                           "Enter lists the moments at which it changed hands.");
        }
        break;
    case TAB_RIVALS:
        show_rivals(page, line);
        break;
    case TAB_ADVICE:
        show_finding_advice(page, &viewer->view, line->finding);
        break;
    default:
        show_overview(page, analysis);
        break;
    }
}

static bool index_lines(struct document *document)
{
    const char *text = buffer_text(&document->page.text), *at = text;
    unsigned width = 0;
    size_t start = 0;
    document->starts.count = 0;
    document->widest = 0;
    for (struct styled_run run = {0}; page_next_run(&at, &run);) {
        for (size_t i = 0; i < run.size;) {
            unsigned columns;
            i += character_at(run.text + i, &columns);
            width += columns;
        }
        if (!run.ends_line)
            continue;
        if (!VEC_PUSH(&document->starts, start))
            return false;
        document->widest = (unsigned)max_u64(document->widest, width);
        start = (size_t)(at - text);
        width = 0;
    }
    return true;
}

void prepare_document(struct viewer *viewer, unsigned height)
{
    struct document *document = &viewer->document;
    struct page *page = &document->page;
    bool resized = page->width != viewer->page.width;
    if (!document->is_written || document->is_outdated || resized) {
        page_clear(page);
        page->width = viewer->page.width;
        page->ascii = viewer->page.ascii;
        if (viewer->shows_help)
            show_help(page, viewer->live);
        else
            write_tab(viewer, page);
        viewer->out_of_memory |= !index_lines(document) || page_failed(page);
        if (!document->is_written)
            document->top = 0;
        document->found = 0;
        document->is_written = true;
        document->is_outdated = false;
    }
    size_t count = document->starts.count;
    document->top = min_u64(document->top, count > height ? count - height : 0);
}

bool line_has(struct page *page, const char *line, const char *text)
{
    struct buffer *plain = page_draft(page);
    for (struct styled_run run = {0}; !run.ends_line && page_next_run(&line, &run);)
        buffer_append(plain, run.text, run.size);
    return strcasestr(buffer_text(plain), text);
}

bool document_find(struct document *document, const char *text)
{
    size_t count = document->starts.count;
    size_t first = document->found ? document->found : document->top;
    for (size_t step = 0; step < count; step++) {
        size_t index = (first + step) % count;
        const char *at = buffer_text(&document->page.text) + document->starts.items[index];
        if (line_has(&document->page, at, text)) {
            document->found = index + 1;
            document->top = index > 2 ? index - 2 : 0;
            return true;
        }
    }
    return false;
}

void document_free(struct document *document)
{
    page_free(&document->page);
    VEC_FREE(&document->starts);
}
