/* From a finding to the trace: the moments at which its line changed hands. */
#include <inttypes.h>

#include "report/findings/wording.h"
#include "tui/actions.h"
#include "tui/calls.h"

enum {
    TIME_WIDTH = 14,
    THREAD_WIDTH = 24,
    LAG_WIDTH = 7,
    LEAST_FOR_BOTH = 140, /* columns, to show the access of the thread that loses the line too */
};

const char *say_holder(struct buffer *out, const struct line *line, const struct line_hold *hold)
{
    VEC_EACH (thread, &line->threads)
        if (thread->tid == hold->tid)
            return say_thread(out, thread);
    return say_thread(out, &(struct line_thread){.tid = hold->tid});
}

const char *say_hold(struct buffer *out, const struct line *line, const struct line_hold *hold)
{
    const struct access *access = &line->accesses.items[hold->access];
    buffer_puts(out, hold->writes ? "writes " : "reads ");
    if (access->data->field)
        buffer_printf(out, "%s, ", access->data->field);
    else
        buffer_printf(out, "byte %" PRIu32 ", ", access->offset);
    if (!access->code->source)
        return say_place(out, access->code, hold->ip);
    buffer_puts(out, access->code->source);
    return buffer_text(out);
}

bool show_moment(struct viewer *viewer, const struct line *line, size_t index, bool is_giver)
{
    struct call_view *view = viewer->calls;
    const struct handover *handover = &line->handovers.items[index];
    const struct line_hold *hold = is_giver ? &handover->giver : &handover->taker;
    VEC_EACH (thread, &view->tree->threads) {
        if (thread->tid != hold->tid || (thread->cpu != UNKNOWN_ID && thread->cpu != hold->cpu) ||
            !view->tree->has_time)
            continue;
        uint32_t number = (uint32_t)(thread - view->tree->threads.items);
        struct call_row row = {call_tree_step_in(view->tree, number, hold->time, hold->ip), number,
                               CALL_ROW_MOMENT};
        view->moment = (struct shown_moment){line, index, is_giver, row};
        view->moments.selected = index;
        show_row(view, row);
        view->rows.top = view->rows.selected - min_u64(view->rows.selected, viewer->body_rows / 2);
        return true;
    }
    tell(viewer, "The trace has no timed branches of %s.",
         say_holder(page_draft(&viewer->page), line, hold));
    return false;
}

static struct rows *moment_rows(struct viewer *viewer)
{
    viewer->calls->moments.count = viewer->line->handovers.count;
    return &viewer->calls->moments;
}

struct moment_cells {
    const char *time, *taker, *giver, *lag, *taking, *earlier;
};

static void write_cells(struct page *page, enum style style, struct moment_cells cells)
{
    unsigned thread_width = (unsigned)min_u64(THREAD_WIDTH, page->width / 5);
    page_fit(page, style, cells.time, TIME_WIDTH, ALIGN_RIGHT);
    page_put(page, STYLE_PLAIN, "  ");
    page_fit(page, style, cells.taker, thread_width, ALIGN_LEFT);
    page_put(page, STYLE_PLAIN, " ");
    page_fit(page, style, cells.giver, thread_width, ALIGN_LEFT);
    page_fit(page, style, cells.lag, LAG_WIDTH, ALIGN_RIGHT);
    page_put(page, STYLE_PLAIN, "  ");
    if (page->width < LEAST_FOR_BOTH) {
        page_put(page, style, cells.taking);
        return;
    }
    page_fit(page, style, cells.taking, page_columns_left(page) / 2, ALIGN_LEFT);
    page_printf(page, style, " %s", cells.earlier);
}

static void write_moments_head(struct viewer *viewer, struct page *page)
{
    const struct line *line = viewer->line;
    page_heading(page, verdict_style(line->finding->verdict),
                 say_title(page_draft(page), viewer->view.analysis, line->finding), NULL);
    struct buffer *text = page_draft(page);
    buffer_puts(text, "The line changed hands at these ");
    say_count(text, line->handovers.count, "moment");
    buffer_puts(text, ", and may have at others.");
    page_paragraph(page, STYLE_FAINT, 1, buffer_text(text));
    write_cells(page, STYLE_STRONG,
                (struct moment_cells){"Time us", "Taken by", "From", "After", "Access",
                                      "The access before"});
    page_end_line(page);
}

static void write_moment(struct viewer *viewer, struct page *page, size_t index)
{
    const struct line *line = viewer->line;
    const struct line_hold *taker = &line->handovers.items[index].taker,
                           *giver = &line->handovers.items[index].giver;
    struct buffer texts[6] = {0};
    write_cells(page, STYLE_PLAIN,
                (struct moment_cells){
                    say_elapsed(&texts[0], viewer->calls->tree, taker->time),
                    say_holder(&texts[1], line, taker), say_holder(&texts[2], line, giver),
                    say_duration(&texts[3], taker->time - giver->time),
                    say_hold(&texts[4], line, taker), say_hold(&texts[5], line, giver)});
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_free(&texts[i]);
}

static void open_moment(struct viewer *viewer)
{
    if (show_moment(viewer, viewer->line, viewer->calls->moments.selected, false))
        viewer->overlay = &moment_calls_pane;
}

const struct pane moments_pane = {.name = "Moments",
                                  .hints = "Enter:the_calls_around_it /:search",
                                  .rows = moment_rows,
                                  .write_head = write_moments_head,
                                  .write_row = write_moment,
                                  .open = open_moment};

void open_moments(struct viewer *viewer, int amount)
{
    (void)amount;
    if (!calls_pane.is_offered(viewer)) {
        tell(viewer, "Only a recording of Intel PT or CoreSight shows the calls around a moment.");
        return;
    }
    const struct list *list = tab_is_detail(viewer->tab) ? NULL : current_list(viewer);
    const struct line *line = tab_is_detail(viewer->tab) ? viewer->line : NULL;
    if (list && list->shown.count)
        line = list_row(list, list->selected).line;
    if (!line)
        tell(viewer, "Choose a finding first.");
    else if (!line->handovers.count)
        tell(viewer, "The trace's timestamps do not show when this line changed hands.");
    if (!line || !line->handovers.count || !call_view_of(viewer))
        return;
    open_line(viewer, line, TAB_TIME);
    viewer->calls->moments = (struct rows){0};
    viewer->overlay = &moments_pane;
}
