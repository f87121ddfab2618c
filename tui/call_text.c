/* The lines of the Calls tab. */
#include <inttypes.h>

#include "base/text.h"
#include "report/findings/wording.h"
#include "tui/calls.h"

enum {
    INDENT = 2,
    LEVELS_AT_ONCE = 4, /* by which a deep tree moves to the left */
    TOOK_WIDTH = 8,
    BINARY_WIDTH = 20,
    CRUMBS = 16,
};

/* The widths of the columns; 0 for one that is left out. */
struct call_columns {
    unsigned start, took, branches, calls, name, binary, bar;
    uint32_t first_level; /* that is not at the margin */
};

/* What a thread's row and a call's have in common. */
struct call_figures {
    uint64_t start, end, branches, calls, gaps;
};

const char *say_microseconds(struct buffer *out, uint64_t nanoseconds)
{
    say_number(out, nanoseconds / 1000);
    buffer_printf(out, ".%03" PRIu64, nanoseconds % 1000);
    return buffer_text(out);
}

const char *say_elapsed(struct buffer *out, const struct call_tree *tree, uint64_t time)
{
    uint64_t elapsed = call_tree_elapsed(tree, time);
    return tree->has_time ? say_microseconds(out, elapsed) : say_number(out, elapsed);
}

static unsigned width_for(struct page *page, const char *title, const char *longest)
{
    return 1 + (unsigned)max_u64(strlen(title), page_measure(page, longest));
}

static const char *start_title(const struct call_tree *tree)
{
    return tree->has_time ? "Start us" : "At branch";
}

static struct call_columns lay_out(struct call_view *view, struct page *page)
{
    const struct call_tree *tree = view->tree;
    struct call_columns columns = {.took = tree->has_time ? TOOK_WIDTH : 0};
    columns.start =
        width_for(page, start_title(tree), say_elapsed(page_draft(page), tree, tree->last_time));
    if (page->width >= 60 || !tree->has_time)
        columns.branches =
            1 + width_for(page, "Branches", say_number(page_draft(page), tree->branches));
    if (page->width >= 100)
        columns.calls = 1 + width_for(page, "Calls", say_number(page_draft(page), tree->calls));
    if (page->width >= 120)
        columns.binary = BINARY_WIDTH;
    if (page->width >= 160)
        columns.bar = page->width / 5;
    unsigned taken = columns.start + columns.took + columns.branches + columns.calls +
                     columns.binary + columns.bar + 3;
    columns.name = page->width - (unsigned)min_u64(taken, page->width - 8);
    uint32_t level = row_level(view, selected_row(view)), room = columns.name / 2 / INDENT;
    if (level > room)
        columns.first_level = (uint32_t)min_u64(align_up(level - room, LEVELS_AT_ONCE), level);
    return columns;
}

static void put_cell(struct page *page, enum style style, const char *text, unsigned width)
{
    if (width)
        page_fit(page, style, text, width, ALIGN_RIGHT);
}

static const char *say_traced_thread(struct buffer *out, const struct traced_thread *thread)
{
    if (!thread->tid || thread->tid == UNKNOWN_ID)
        return traced_thread_role(out, thread);
    return say_thread(out, &(struct line_thread){.tid = thread->tid, .comm = thread->comm});
}

static const struct callee *callee_of(struct call_view *view, struct call_row row)
{
    return call_tree_callee(view->tree,
                            call_tree_step(view->tree, row.thread, row.position).callee);
}

/* The thread, and as many of the calls around the cursor as fit, innermost last. */
static void write_path(struct call_view *view, struct page *page)
{
    const char *names[CRUMBS];
    struct call_row row = selected_row(view);
    page_put(page, STYLE_PLAIN, " ");
    page_put_name(page, STYLE_STRONG,
                  say_traced_thread(page_draft(page), &view->tree->threads.items[row.thread]),
                  page->width / 3);
    unsigned room = page_columns_left(page) - 6, count = 0, widest = page->width / 3;
    for (row = row_around(view, row); row.kind == CALL_ROW_CALL && count < CRUMBS;
         row = row_around(view, row)) {
        const char *name = callee_of(view, row)->name;
        unsigned width = 3 + (unsigned)min_u64(page_measure(page, name), widest);
        if (width > room)
            break;
        room -= width;
        names[count++] = name;
    }
    if (row.kind == CALL_ROW_CALL)
        page_printf(page, STYLE_FAINT, " > %s", page_glyph(page, GLYPH_CUT));
    while (count) {
        page_put(page, STYLE_FAINT, " > ");
        page_put_name(page, STYLE_PLAIN, names[--count], widest);
    }
    page_end_line(page);
}

static const char *say_tree(struct buffer *out, const struct call_tree *tree)
{
    say_count(out, tree->calls, "call");
    buffer_puts(out, " by ");
    say_count(out, tree->threads.count, "thread");
    if (tree->has_time) {
        buffer_puts(out, " in ");
        say_duration(out, call_tree_elapsed(tree, tree->last_time));
    }
    buffer_puts(out, ", with ");
    if (tree->gaps)
        say_count(out, tree->gaps, "gap");
    buffer_puts(out, tree->gaps ? "." : "no gaps.");
    buffer_puts(out, tree->has_time ? "" : " The trace has no timestamps.");
    return buffer_text(out);
}

static const char *say_handover(struct buffer *out, const struct shown_moment *moment)
{
    const struct line *line = moment->line;
    const struct handover *handover = &line->handovers.items[moment->index];
    buffer_printf(out, "Moment %zu of %zu: ", moment->index + 1, line->handovers.count);
    say_holder(out, line, &handover->taker);
    buffer_puts(out, " takes the line from ");
    return say_holder(out, line, &handover->giver);
}

void write_calls_head(struct viewer *viewer, struct page *page)
{
    struct call_view *view = viewer->calls;
    const struct call_tree *tree = view->tree;
    page_put(page, STYLE_PLAIN, " ");
    if (!view->window.count) {
        page_paragraph(page, STYLE_WARNING, 1,
                       tree ? "The trace holds no branches, so there are no calls to show. "
                              "'auxc2c dump' shows what it does hold."
                            : view->failure.message);
        return;
    }
    page_fit(page, STYLE_STRONG,
             viewer->overlay && view->moment.line ? say_handover(page_draft(page), &view->moment)
                                                  : say_tree(page_draft(page), tree),
             page->width - 1, ALIGN_LEFT);
    page_end_line(page);
    write_path(view, page);
    struct call_columns columns = lay_out(view, page);
    put_cell(page, STYLE_STRONG, start_title(tree), columns.start);
    put_cell(page, STYLE_STRONG, "Took", columns.took);
    put_cell(page, STYLE_STRONG, "Branches", columns.branches);
    put_cell(page, STYLE_STRONG, "Calls", columns.calls);
    page_put(page, STYLE_PLAIN, "  ");
    page_fit(page, STYLE_STRONG, "Call", columns.name, ALIGN_LEFT);
    if (columns.binary)
        page_fit(page, STYLE_STRONG, " Binary", columns.binary, ALIGN_LEFT);
    if (columns.bar)
        page_put(page, STYLE_STRONG, "When");
    page_end_line(page);
}

static void put_figures(struct page *page, const struct call_tree *tree,
                        const struct call_columns *columns, const struct call_figures *figures)
{
    uint64_t took = call_tree_elapsed(tree, figures->end) - call_tree_elapsed(tree, figures->start);
    put_cell(page, STYLE_FAINT, say_elapsed(page_draft(page), tree, figures->start),
             columns->start);
    put_cell(page, STYLE_PLAIN, say_duration(page_draft(page), took), columns->took);
    put_cell(page, STYLE_PLAIN,
             figures->branches ? say_number(page_draft(page), figures->branches) : "",
             columns->branches);
    put_cell(page, STYLE_PLAIN, figures->calls ? say_number(page_draft(page), figures->calls) : "",
             columns->calls);
}

/* A row that lies beyond the levels that are drawn says its depth instead. */
static void put_indent(struct page *page, const struct call_columns *columns, uint32_t level)
{
    uint32_t shown = level - (uint32_t)min_u64(level, columns->first_level);
    uint32_t most = columns->name * 2 / 3 / INDENT;
    unsigned margin = page->column + 2, end = margin + INDENT * (unsigned)min_u64(shown, most);
    if (level && (level < columns->first_level || shown > most)) {
        page_pad_to(page, shown ? end - (unsigned)min_u64(end - margin, 4) : margin);
        page_printf(page, STYLE_FAINT, "%3" PRIu32 " ", level);
    }
    page_pad_to(page, end);
}

static const char *say_remarks(struct buffer *out, enum call_manner start, enum call_manner end)
{
    buffer_puts(out, start == MANNER_TAIL_CALL ? ", tail call" : "");
    if (start == MANNER_UNSEEN)
        buffer_puts(out, end == MANNER_UNSEEN ? ", in part" : ", begun earlier");
    else if (end == MANNER_UNSEEN)
        buffer_puts(out, ", unfinished");
    buffer_puts(out, end == MANNER_UNWOUND ? ", unwound" : "");
    return buffer_text(out) + (out->size ? 1 : 0);
}

/* The name gives way to the remarks, down to half of the room. */
static void put_name(struct page *page, enum style style, const char *name, const char *remarks,
                     uint64_t gaps, unsigned end)
{
    char count[40] = "";
    if (gaps)
        snprintf(count, sizeof count, " (%" PRIu64 " gap%s)", gaps, text_plural(gaps));
    unsigned room = end - (unsigned)min_u64(end, page->column + strlen(count));
    unsigned wanted = *remarks ? (unsigned)strlen(remarks) + 1 : 0;
    page_put_name(page, style, name, (unsigned)max_u64(room - min_u64(room, wanted), room / 2));
    page_put(page, STYLE_WARNING, count);
    if (*remarks && page->column + 3 < end) {
        page_put(page, STYLE_PLAIN, " ");
        page_fit(page, STYLE_FAINT, remarks, end - page->column, ALIGN_LEFT);
    }
}

static void put_bar(struct page *page, const struct call_tree *tree, unsigned width,
                    enum style style, const struct call_figures *figures)
{
    double scale = (double)width / ((double)call_tree_elapsed(tree, tree->last_time) + 1);
    unsigned last = (unsigned)min_u64(
        (uint64_t)((double)call_tree_elapsed(tree, figures->end) * scale), width - 1);
    unsigned first = (unsigned)min_u64(
        (uint64_t)((double)call_tree_elapsed(tree, figures->start) * scale), last);
    page_repeat(page, STYLE_FAINT, page_glyph(page, GLYPH_DOT), first);
    page_repeat(page, style, page_glyph(page, GLYPH_BAR), last - first + 1);
    page_repeat(page, STYLE_FAINT, page_glyph(page, GLYPH_DOT), width - last - 1);
}

/* The access's time and the calls' are two estimates, so it is kept between the steps around it. */
static uint64_t time_among_calls(struct call_tree *tree, struct call_row row, uint64_t time)
{
    if (row.position + 1 < tree->threads.items[row.thread].steps)
        time = min_u64(time, call_tree_step(tree, row.thread, row.position + 1).time);
    return max_u64(time, call_tree_step(tree, row.thread, row.position).time);
}

static void write_moment_row(struct call_view *view, struct page *page,
                             const struct call_columns *columns)
{
    const struct shown_moment *moment = &view->moment;
    const struct handover *handover = &moment->line->handovers.items[moment->index];
    const struct line_hold *hold = moment->is_giver ? &handover->giver : &handover->taker;
    uint64_t time = time_among_calls(view->tree, moment->row, hold->time);
    put_cell(page, STYLE_FAINT, say_elapsed(page_draft(page), view->tree, time), columns->start);
    page_pad_to(page, columns->start + columns->took + columns->branches + columns->calls);
    put_indent(page, columns, row_level(view, moment->row));
    page_put(page, STYLE_BAD, "> ");
    page_put(page, STYLE_BAD, say_hold(page_draft(page), moment->line, hold));
}

void write_call_row(struct viewer *viewer, struct page *page, size_t index)
{
    static const enum style styles[] = {
        [CALLEE_FUNCTION] = STYLE_NAME, [CALLEE_PAUSE] = STYLE_FAINT, [CALLEE_GAP] = STYLE_WARNING};
    struct call_view *view = viewer->calls;
    struct call_tree *tree = view->tree;
    struct call_row row = view->window.items[index];
    struct call_columns columns = lay_out(view, page);
    if (row.kind == CALL_ROW_MOMENT) {
        write_moment_row(view, page, &columns);
        return;
    }
    const struct traced_thread *thread = &tree->threads.items[row.thread];
    struct call_figures figures = {thread->first_time, thread->last_time, thread->branches,
                                   thread->calls, thread->gaps};
    struct buffer text = {0};
    const char *name, *remarks = "", *binary = NULL;
    enum style style = STYLE_STRONG;
    if (row.kind == CALL_ROW_THREAD) {
        name = say_traced_thread(&text, thread);
    } else {
        struct call_step in = call_tree_step(tree, row.thread, row.position);
        struct call_step out =
            call_tree_step(tree, row.thread, call_tree_partner(tree, row.thread, row.position));
        const struct callee *callee = call_tree_callee(tree, in.callee);
        figures = (struct call_figures){in.time, out.time, out.branches - in.branches,
                                        out.calls - in.calls, out.gaps - in.gaps};
        name = callee->name;
        binary = callee->binary;
        style = styles[callee->kind];
        remarks = say_remarks(&text, in.manner, out.manner);
    }
    put_figures(page, tree, &columns, &figures);
    unsigned end = page->column + 2 + columns.name;
    put_indent(page, &columns, row_level(view, row));
    page_put(page, STYLE_STRONG,
             !row_has_inside(view, row) ? "  "
             : row_is_open(view, row)   ? "- "
                                        : "+ ");
    if (viewer->view.full_symbols) {
        page_put(page, style, name);
        end = (unsigned)max_u64(end, page->column + strlen(remarks) + 8);
    }
    put_name(page, style, viewer->view.full_symbols ? "" : name, remarks, figures.gaps, end);
    buffer_free(&text);
    if (columns.binary) {
        page_pad_to(page, end + 1);
        page_fit(page, STYLE_FAINT, binary ? text_base_name(binary) : "", columns.binary - 2,
                 ALIGN_LEFT);
    }
    if (columns.bar) {
        page_pad_to(page, end + columns.binary);
        put_bar(page, tree, columns.bar, style, &figures);
    }
}
