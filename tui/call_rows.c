/* Which rows of the call tree are in sight, and in what order. */
#include "tui/calls.h"

enum {
    WINDOW_REACH = 512,  /* rows on each side of the cursor */
    WINDOW_MARGIN = 256, /* more than a page */
    LONGEST_CHAIN = 16,  /* that one key opens */
};

static struct call_row thread_row(uint32_t thread)
{
    return (struct call_row){0, thread, CALL_ROW_THREAD};
}

static struct call_row call_row_at(uint32_t thread, uint64_t position)
{
    return position == NO_STEP ? thread_row(thread)
                               : (struct call_row){position, thread, CALL_ROW_CALL};
}

static uint64_t steps_of(const struct call_view *view, uint32_t thread)
{
    return view->tree->threads.items[thread].steps;
}

static bool leaves_at(struct call_view *view, uint32_t thread, uint64_t position)
{
    return call_tree_step(view->tree, thread, position).leaves;
}

/* The positions of the steps inside a thread or a call. */
static uint64_t first_inside(struct call_row row)
{
    return row.kind == CALL_ROW_THREAD ? 0 : row.position + 1;
}

static uint64_t end_inside(struct call_view *view, struct call_row row)
{
    return row.kind == CALL_ROW_THREAD ? steps_of(view, row.thread)
                                       : call_tree_partner(view->tree, row.thread, row.position);
}

bool row_has_inside(struct call_view *view, struct call_row row)
{
    return row.kind != CALL_ROW_MOMENT && first_inside(row) < steps_of(view, row.thread) &&
           !leaves_at(view, row.thread, first_inside(row));
}

bool row_is_open(const struct call_view *view, struct call_row row)
{
    const struct fold *fold = table_find(&view->folds, &row);
    return fold ? fold->is_open
                : row.kind == CALL_ROW_CALL && row.thread == view->unfolded.thread &&
                      row.position >= view->unfolded.first && row.position < view->unfolded.end;
}

struct call_row row_around(struct call_view *view, struct call_row row)
{
    if (row.kind == CALL_ROW_THREAD)
        return row;
    return call_row_at(row.thread, row.kind == CALL_ROW_MOMENT
                                       ? call_tree_open_call(view->tree, row.thread, row.position)
                                       : call_tree_caller(view->tree, row.thread, row.position));
}

uint32_t row_level(struct call_view *view, struct call_row row)
{
    if (row.kind == CALL_ROW_THREAD)
        return 0;
    struct call_step step = call_tree_step(view->tree, row.thread, row.position);
    return step.depth + 1 + (row.kind == CALL_ROW_MOMENT && !step.leaves);
}

static void set_fold(struct call_view *view, struct call_row row, bool open)
{
    struct fold *fold = table_insert(&view->folds, &row, NULL);
    view->out_of_memory |= !fold;
    if (fold)
        fold->is_open = open;
}

/* The row that follows `row` among threads and calls; false after the last. */
static bool step_down(struct call_view *view, struct call_row *row)
{
    uint64_t position = row_is_open(view, *row) ? first_inside(*row) : end_inside(view, *row) + 1;
    while (position < steps_of(view, row->thread) && leaves_at(view, row->thread, position))
        position++;
    if (position < steps_of(view, row->thread))
        *row = call_row_at(row->thread, position);
    else if (row->thread + 1 < view->tree->threads.count)
        *row = thread_row(row->thread + 1);
    else
        return false;
    return true;
}

/* The last row in sight of a thread or call, whose steps end before `end`. */
static struct call_row last_row_of(struct call_view *view, struct call_row row, uint64_t end)
{
    for (; row_is_open(view, row) && end > first_inside(row); end--)
        row = call_row_at(row.thread, call_tree_partner(view->tree, row.thread, end - 1));
    return row;
}

static bool step_up(struct call_view *view, struct call_row *row)
{
    uint32_t thread = row->thread;
    uint64_t before = row->position - 1;
    if (row->kind == CALL_ROW_THREAD && !thread)
        return false;
    if (row->kind == CALL_ROW_THREAD)
        *row = last_row_of(view, thread_row(thread - 1), steps_of(view, thread - 1));
    else if (before == NO_STEP || !leaves_at(view, thread, before))
        *row = call_row_at(thread, before);
    else
        *row = last_row_of(view, call_row_at(thread, call_tree_partner(view->tree, thread, before)),
                           before);
    return true;
}

static int order_rows(struct call_row a, struct call_row b)
{
    int order = compare_u64(a.thread, b.thread);
    order = order ? order : compare_u64(a.position, b.position);
    return order ? order : compare_u64(a.kind, b.kind);
}

static bool is_in_sight(struct call_view *view, struct call_row row)
{
    while (row.kind != CALL_ROW_THREAD)
        if (!row_is_open(view, row = row_around(view, row)))
            return false;
    return true;
}

/* The moment has the place of a row that follows its step. This is the row before it. */
static struct call_row row_before_moment(struct call_view *view, struct call_row moment)
{
    struct call_row row = call_row_at(moment.thread, moment.position + 1);
    step_up(view, &row);
    return row;
}

static void fill_window(struct call_view *view, struct call_row cursor)
{
    struct call_row moment = view->moment.row;
    bool has_moment = view->moment.line && is_in_sight(view, moment);
    struct call_row before_moment = has_moment ? row_before_moment(view, moment) : cursor;
    struct call_row row = cursor.kind == CALL_ROW_MOMENT ? before_moment : cursor;
    size_t above = 0;
    while (above < WINDOW_REACH && step_up(view, &row))
        above++;
    view->window.count = 0;
    do {
        view->out_of_memory |= !VEC_PUSH(&view->window, row);
        if (has_moment && !order_rows(row, before_moment))
            view->out_of_memory |= !VEC_PUSH(&view->window, moment);
    } while (!view->out_of_memory && view->window.count <= above + WINDOW_REACH &&
             step_down(view, &row));
    view->rows.count = view->window.count;
    view->rows.selected = 0;
    VEC_EACH (shown, &view->window)
        if (order_rows(*shown, cursor) <= 0)
            view->rows.selected = (size_t)(shown - view->window.items);
}

/* What was at the top of the screen stays there, if the cursor is still near it. */
static void move_window(struct call_view *view, struct call_row cursor)
{
    bool had_rows = view->rows.top < view->window.count;
    struct call_row top = had_rows ? view->window.items[view->rows.top] : cursor;
    fill_window(view, cursor);
    view->rows.top = 0;
    VEC_EACH (shown, &view->window)
        if (had_rows && order_rows(*shown, top) <= 0)
            view->rows.top = (size_t)(shown - view->window.items);
}

void keep_window(struct call_view *view)
{
    if (!view->window.count)
        return;
    view->rows.selected = min_u64(view->rows.selected, view->window.count - 1);
    struct call_row first = view->window.items[0],
                    last = view->window.items[view->window.count - 1];
    bool nears_start = view->rows.selected < WINDOW_MARGIN;
    bool nears_end = view->window.count - view->rows.selected < WINDOW_MARGIN;
    if (last.kind == CALL_ROW_MOMENT)
        last = row_before_moment(view, last);
    if ((nears_start && step_up(view, &first)) || (nears_end && step_down(view, &last)))
        move_window(view, selected_row(view));
}

void fold_row(struct call_view *view, struct call_row row, bool open)
{
    struct call_row at = row;
    for (unsigned links = 0; links < LONGEST_CHAIN && row_has_inside(view, at); links++) {
        set_fold(view, at, open);
        struct call_row inner = call_row_at(at.thread, first_inside(at));
        if (!open || end_inside(view, inner) + 1 != end_inside(view, at))
            break;
        at = inner;
    }
    move_window(view, row);
}

void unfold_all_inside(struct call_view *view, struct call_row row)
{
    if (!row_has_inside(view, row))
        return;
    view->unfolded.thread = row.thread;
    view->unfolded.first = first_inside(row);
    view->unfolded.end = end_inside(view, row);
    for (size_t i = 0; i < view->folds.count; i++) {
        struct fold *fold = table_at(&view->folds, i);
        fold->is_open |= fold->row.thread == row.thread &&
                         fold->row.position >= view->unfolded.first &&
                         fold->row.position < view->unfolded.end;
    }
    set_fold(view, row, true);
    show_row(view, row);
}

void show_row(struct call_view *view, struct call_row row)
{
    for (struct call_row at = row; at.kind != CALL_ROW_THREAD;)
        set_fold(view, at = row_around(view, at), true);
    move_window(view, row);
}

void show_last_row(struct call_view *view)
{
    uint32_t thread = (uint32_t)view->tree->threads.count - 1;
    move_window(view, last_row_of(view, thread_row(thread), steps_of(view, thread)));
    view->rows.selected = view->rows.count - 1;
}
