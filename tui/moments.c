/* The moments at which a finding's line changed hands, and the way from there into the trace. */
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
        if (thread->tid != hold->tid || (thread->cpu != UNKNOWN_ID && thread->cpu != hold->cpu))
            continue;
        uint32_t number = (uint32_t)(thread - view->tree->threads.items);
        struct call_row row = {call_tree_step_in(view->tree, number, hold->time, hold->ip), number,
                               CALL_ROW_MOMENT};
        view->moment = (struct shown_moment){line, index, is_giver, row};
        viewer->moment_rows.selected = index;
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
    viewer->moment_rows.count = viewer->line->handovers.count;
    return &viewer->moment_rows;
}

/* A trace may hold addresses and no branches. */
static bool has_calls(const struct viewer *viewer)
{
    const struct call_tree *tree = viewer->calls ? viewer->calls->tree : NULL;
    return tree && tree->has_time && tree->threads.count;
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
    buffer_puts(text, has_calls(viewer) ? "The line changed hands at these "
                                        : "The line had changed hands by these ");
    say_count(text, line->handovers.count, "moment");
    buffer_puts(text, has_calls(viewer) ? ", and may have at others."
                                        : ". From is the thread that was last sampled on it; "
                                          "others may have had it in between.");
    page_paragraph(page, STYLE_FAINT, 1, buffer_text(text));
    write_cells(page, STYLE_STRONG,
                (struct moment_cells){"Time us", "Taken by", "From", "After", "Access",
                                      "The access before"});
    page_end_line(page);
}

/* By the call tree's clock, where there is one. */
static const char *say_moment(struct buffer *out, const struct viewer *viewer, uint64_t time)
{
    return has_calls(viewer)
               ? say_elapsed(out, viewer->calls->tree, time)
               : say_microseconds(out, time - min_u64(time, viewer->view.analysis->first_time));
}

static void write_moment(struct viewer *viewer, struct page *page, size_t index)
{
    const struct line *line = viewer->line;
    const struct line_hold *taker = &line->handovers.items[index].taker,
                           *giver = &line->handovers.items[index].giver;
    struct buffer texts[6] = {0};
    write_cells(page, STYLE_PLAIN,
                (struct moment_cells){
                    say_moment(&texts[0], viewer, taker->time), say_holder(&texts[1], line, taker),
                    say_holder(&texts[2], line, giver),
                    say_duration(&texts[3], taker->time - giver->time),
                    say_hold(&texts[4], line, taker), say_hold(&texts[5], line, giver)});
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_free(&texts[i]);
}

/* For an access inside a library, the user's call. */
static struct code_place selected_place(const struct viewer *viewer)
{
    const struct line *line = viewer->line;
    const struct line_hold *taker = &line->handovers.items[viewer->moment_rows.selected].taker;
    const struct access *access = &line->accesses.items[taker->access];
    return (struct code_place){access->pid, access->time, access_own_place(access).ip};
}

static void write_moment_preview(struct viewer *viewer, struct page *page, unsigned height)
{
    struct code_place place = selected_place(viewer);
    write_code_preview(viewer, page, &place, height);
}

static void open_moment(struct viewer *viewer)
{
    struct code_place place = selected_place(viewer);
    if (!has_calls(viewer))
        open_code(viewer, place.pid, place.time, place.ip);
    else if (show_moment(viewer, viewer->line, viewer->moment_rows.selected, false))
        viewer->overlay = &moment_calls_pane;
}

const struct pane moments_pane = {.name = "Moments",
                                  .hints = "Enter:open /:search",
                                  .rows = moment_rows,
                                  .write_head = write_moments_head,
                                  .write_row = write_moment,
                                  .write_preview = write_moment_preview,
                                  .open = open_moment};

void open_moments(struct viewer *viewer, int amount)
{
    (void)amount;
    if (viewer->live) {
        tell(viewer, "Moments are shown for a recording; w saves these seconds as one.");
        return;
    }
    const struct list *list = tab_is_detail(viewer->tab) ? NULL : current_list(viewer);
    const struct line *line = tab_is_detail(viewer->tab) ? viewer->line : NULL;
    if (list && list->shown.count)
        line = list_row(list, list->selected).line;
    if (!line)
        tell(viewer, "Choose a finding first.");
    else if (!line->handovers.count)
        tell(viewer, "The recording's timestamps do not show when this line changed hands.");
    if (!line || !line->handovers.count || (calls_pane.is_offered(viewer) && !call_view_of(viewer)))
        return;
    open_line(viewer, line, TAB_TIME);
    viewer->moment_rows = (struct rows){0};
    viewer->overlay = &moments_pane;
}
