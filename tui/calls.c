/* The Calls tab, and its keys. */
#include "tui/calls.h"

#include <stdlib.h>

#include "base/text.h"

static bool build_tree(struct viewer *viewer, void *context, struct error *error)
{
    struct call_view *view = context;
    view->tree = call_tree_build(recording_of(viewer->request->recording), error);
    return view->tree;
}

static void forget_calls(struct viewer *viewer)
{
    struct call_view *view = viewer->calls;
    if (!view)
        return;
    call_tree_destroy(view->tree);
    VEC_FREE(&view->window);
    table_free(&view->folds);
    free(view);
    viewer->calls = NULL;
}

static bool start_view(struct viewer *viewer)
{
    struct call_view *view = viewer->calls = calloc(1, sizeof *view);
    viewer->out_of_memory |= !view;
    if (!view)
        return false;
    view->folds = TABLE_OF(struct fold, struct call_row);
    view->rows.is_window = true;
    if (!with_progress(viewer, build_tree, view, &view->failure)) {
        error_set(&view->failure, view->failure.kind, "No calls to show: %s. Enter tries again.",
                  view->failure.message);
        return true;
    }
    struct call_row first = {.kind = CALL_ROW_THREAD};
    if (view->tree->threads.count)
        fold_row(view, first, view->tree->threads.count == 1);
    return true;
}

struct call_view *call_view_of(struct viewer *viewer)
{
    if (viewer->calls && !viewer->calls->tree)
        forget_calls(viewer);
    if (!viewer->calls && !start_view(viewer))
        return NULL;
    if (viewer->calls->tree)
        return viewer->calls;
    tell(viewer, "%s", viewer->calls->failure.message);
    return NULL;
}

static struct rows *call_rows(struct viewer *viewer)
{
    if (!viewer->calls && !start_view(viewer))
        return NULL;
    struct call_view *view = viewer->calls;
    struct error error;
    keep_window(view);
    viewer->out_of_memory |= view->out_of_memory;
    if (view->tree && !call_tree_check(view->tree, &error))
        tell(viewer, "Some rows are wrong: %s", error.message);
    return &view->rows;
}

static void toggle_row(struct viewer *viewer)
{
    struct call_view *view = viewer->calls;
    struct call_row row = selected_row(view);
    fold_row(view, row, !row_is_open(view, row));
}

static void close_row(struct call_view *view)
{
    struct call_row row = selected_row(view);
    bool is_open = row_has_inside(view, row) && row_is_open(view, row);
    fold_row(view, is_open ? row : row_around(view, row), false);
}

static void open_row_code(struct viewer *viewer)
{
    struct call_view *view = viewer->calls;
    struct call_row row = selected_row(view);
    const struct shown_moment *moment = &view->moment;
    if (row.kind == CALL_ROW_MOMENT) {
        const struct handover *handover = &moment->line->handovers.items[moment->index];
        const struct line_hold *hold = moment->is_giver ? &handover->giver : &handover->taker;
        open_code(viewer, view->tree->threads.items[row.thread].pid, hold->time, hold->ip);
        return;
    }
    const struct callee *callee =
        call_tree_callee(view->tree, call_tree_step(view->tree, row.thread, row.position).callee);
    if (row.kind == CALL_ROW_CALL && callee->kind == CALLEE_FUNCTION)
        open_code(viewer, callee->pid, callee->time, callee->address);
    else
        tell(viewer, "Only a function has code.");
}

struct call_search {
    const bool *wanted;
    int stride;
    struct call_row row; /* where it starts, and then what it found */
    bool is_found;
};

/* Through the rest of the thread, the other threads, and round to where it started. */
static bool search_threads(struct viewer *viewer, void *context, struct error *error)
{
    struct call_search *search = context;
    struct call_tree *tree = viewer->calls->tree;
    size_t count = tree->threads.count, thread = search->row.thread;
    uint64_t position = search->row.position;
    if (search->stride > 0)
        position += search->row.kind != CALL_ROW_THREAD;
    else
        position -= search->row.kind != CALL_ROW_MOMENT;
    for (size_t visits = 0; visits <= count; visits++) {
        if (!call_tree_find(tree, thread, search->wanted, search->stride, &position,
                            &recording_of(viewer->request->recording)->progress, error))
            return false;
        search->is_found = position != NO_STEP;
        if (search->is_found)
            break;
        thread = (search->stride > 0 ? thread + 1 : thread + count - 1) % count;
        position = search->stride > 0 ? 0 : tree->threads.items[thread].steps - 1;
    }
    search->row = (struct call_row){position, (uint32_t)thread, CALL_ROW_CALL};
    return true;
}

/* The next or previous call with `text` in its name; for NULL, a gap. */
static void find_call(struct viewer *viewer, const char *text, int stride)
{
    struct call_view *view = viewer->calls;
    size_t count = call_tree_callee_count(view->tree);
    bool *wanted = calloc(count, sizeof *wanted), wants_any = false;
    viewer->out_of_memory |= !wanted;
    for (uint32_t i = 0; wanted && i < count; i++) {
        const struct callee *callee = call_tree_callee(view->tree, i);
        wanted[i] = text ? strcasestr(callee->name, text) != NULL
                         : callee->kind == CALLEE_GAP && view->tree->gaps;
        wants_any |= wanted[i];
    }
    struct call_search search = {wanted, stride, selected_row(view), false};
    struct error error;
    if (wants_any && !with_progress(viewer, search_threads, &search, &error))
        tell(viewer, "The search was stopped.");
    else if (search.is_found)
        show_row(view, search.row);
    else if (text)
        tell(viewer, "No call has '%s' in its name.", text);
    else
        tell(viewer, "The trace has no gaps.");
    free(wanted);
}

static void search_names(struct viewer *viewer, bool asks, int stride)
{
    char *text = viewer->calls->search;
    if (asks || !*text) {
        text[0] = '\0';
        if (!ask(viewer, "Find a call of", text, NULL) || !*text)
            return;
    }
    find_call(viewer, text, stride);
}

/* The innermost call that was open then, or else the nearest. */
static void show_time(struct call_view *view, uint32_t thread, uint64_t time)
{
    struct call_tree *tree = view->tree;
    uint64_t position = call_tree_step_at(tree, thread, time);
    /* The call that has just ended says more about the moment than a caller that lasts. */
    if (call_tree_step(tree, thread, position).leaves)
        position = call_tree_partner(tree, thread, position);
    show_row(view, (struct call_row){position, thread, CALL_ROW_CALL});
}

static void ask_time(struct viewer *viewer)
{
    struct call_view *view = viewer->calls;
    const struct call_tree *tree = view->tree;
    char text[TYPED_SIZE] = "", digits[TYPED_SIZE], *end;
    if (!ask(viewer, tree->has_time ? "Go to microsecond" : "Go to branch", text, NULL) || !*text)
        return;
    size_t size = 0;
    for (const char *at = text; *at; at++)
        if (*at != ',')
            digits[size++] = *at;
    digits[size] = '\0';
    double elapsed = strtod(digits, &end) * (tree->has_time ? 1000 : 1) + 0.5;
    if (end == digits || *end || !(elapsed >= 0 && elapsed < 1e18))
        tell(viewer, "'%s' is not a number like those in the first column.", text);
    else
        show_time(view, selected_row(view).thread,
                  add_saturating(tree->first_time, (uint64_t)elapsed));
}

static void step_thread(struct viewer *viewer, int stride)
{
    struct call_view *view = viewer->calls;
    struct call_tree *tree = view->tree;
    struct call_row row = selected_row(view);
    size_t count = tree->threads.count;
    uint32_t thread = (uint32_t)((row.thread + (stride > 0 ? 1 : count - 1)) % count);
    if (count == 1)
        tell(viewer, "The trace has only one thread.");
    else if (row.kind == CALL_ROW_THREAD || !tree->has_time)
        show_row(view, (struct call_row){0, thread, CALL_ROW_THREAD});
    else
        show_time(view, thread, call_tree_step(tree, row.thread, row.position).time);
}

/* The keys that there are only on the way from a finding. */
static bool press_at_moment(struct viewer *viewer, uint32_t key)
{
    const struct shown_moment *moment = &viewer->calls->moment;
    size_t index = moment->index;
    if (key == 'q' || key == PRESS_ESCAPE || key == PRESS_BACKSPACE || key == 'm')
        viewer->overlay = &moments_pane;
    else if (key == '[')
        show_moment(viewer, moment->line, index - !!index, false);
    else if (key == ']')
        show_moment(viewer, moment->line, min_u64(index + 1, moment->line->handovers.count - 1),
                    false);
    else if (key == 'o')
        show_moment(viewer, moment->line, index, !moment->is_giver);
    else
        return false;
    return true;
}

static bool press_in_calls(struct viewer *viewer, struct press press)
{
    struct call_view *view = viewer->calls;
    if (!view->tree && (press.key == PRESS_ENTER || press.key == '\r'))
        forget_calls(viewer);
    if (!viewer->calls || !view->window.count)
        return !viewer->calls;
    if (viewer->overlay && press_at_moment(viewer, press.key))
        return true;
    switch (press.key) {
    case '+':
        fold_row(view, selected_row(view), true);
        break;
    case '-':
        close_row(view);
        break;
    case '*':
        unfold_all_inside(view, selected_row(view));
        break;
    case 'u':
        show_row(view, row_around(view, selected_row(view)));
        break;
    case 'a':
        open_row_code(viewer);
        break;
    case '/':
    case 'n':
    case 'N':
        search_names(viewer, press.key == '/', press.key == 'N' ? -1 : 1);
        break;
    case 'x':
    case 'X':
        find_call(viewer, NULL, press.key == 'X' ? -1 : 1);
        break;
    case '@':
        ask_time(viewer);
        break;
    case 't':
    case 'T':
        step_thread(viewer, press.key == 'T' ? -1 : 1);
        break;
    case 'g':
    case PRESS_HOME:
        show_row(view, (struct call_row){.kind = CALL_ROW_THREAD});
        break;
    case 'G':
    case PRESS_END:
        show_last_row(view);
        break;
    default:
        return false;
    }
    return true;
}

/* Not live, where the tree would be gone with the next second. */
static bool has_trace(const struct viewer *viewer)
{
    return !viewer->live && recording_traces_flow(recording_of(viewer->request->recording));
}

#define CALLS_PANE(its_hints)                                                                      \
    {                                                                                              \
        .name = "Calls", .hints = (its_hints), .is_offered = has_trace, .rows = call_rows,         \
        .write_head = write_calls_head, .write_row = write_call_row, .open = toggle_row,           \
        .press = press_in_calls, .forget = forget_calls                                            \
    }

const struct pane calls_pane =
    CALLS_PANE("Enter:open a:code /:find x:gap t:next_thread @:time *:open_all u:caller");
const struct pane moment_calls_pane =
    CALLS_PANE("[/]:moment o:other_thread Enter:open a:code u:caller /:find");
