/* The keys and clicks that move about. */
#include "tui/actions.h"

enum {
    SIDEWAYS_STEP = 20,
};

/* `from + step`, kept below `count`. */
static size_t stepped(size_t from, int64_t step, size_t count)
{
    if (step < 0)
        return from - min_u64(from, (uint64_t)-step);
    return min_u64(from + (uint64_t)step, count ? count - 1 : 0);
}

static void move(struct viewer *viewer, int64_t rows)
{
    struct list *list = current_list(viewer);
    struct document *document = &viewer->document;
    if (list) {
        list->selected = stepped(list->selected, rows, list->shown.count);
        return;
    }
    if (current_pane(viewer)) {
        struct rows *shown = current_rows(viewer);
        if (shown)
            shown->selected = stepped(shown->selected, rows, shown->count);
        return;
    }
    prepare_document(viewer, viewer->body_rows);
    document->top = stepped(document->top, rows, document->starts.count);
}

void move_by_rows(struct viewer *viewer, int amount)
{
    move(viewer, amount);
}

void move_by_half_pages(struct viewer *viewer, int amount)
{
    move(viewer, amount * (int64_t)max_u64(viewer->body_rows, 2) / 2);
}

void move_to_end(struct viewer *viewer, int amount)
{
    move(viewer, amount * (int64_t)UINT32_MAX);
}

void step_tab(struct viewer *viewer, int amount)
{
    enum tab tabs[TAB_COUNT];
    int count = (int)offered_tabs(viewer, tabs);
    for (int at = 0; at < count; at++) {
        if (tabs[at] == viewer->tab) {
            go_to_tab(viewer, tabs[(at + count + amount) % count]);
            return;
        }
    }
}

void choose_tab(struct viewer *viewer, unsigned number)
{
    enum tab tabs[TAB_COUNT];
    if (number <= offered_tabs(viewer, tabs))
        go_to_tab(viewer, tabs[number - 1]);
}

/* Scrolls while there is more to see on that side, and then goes on to the next tab. */
void move_sideways(struct viewer *viewer, int amount)
{
    draw_viewer(viewer);
    unsigned hidden =
        viewer->body_width > screen_columns() ? viewer->body_width - screen_columns() : 0;
    if (amount < 0 ? viewer->shift > 0 : viewer->shift < hidden)
        viewer->shift = (unsigned)stepped(viewer->shift, amount * SIDEWAYS_STEP, hidden + 1);
    else if (!viewer->overlay)
        step_tab(viewer, amount);
}

void step_line(struct viewer *viewer, int amount)
{
    if (!tab_is_detail(viewer->tab))
        return;
    const struct finding *finding = viewer->line->finding;
    size_t position = stepped(line_position(viewer->line), amount, finding->lines.count);
    if (finding->lines.count == 1)
        tell(viewer, "This finding has only one cache line.");
    else
        open_line(viewer, finding->lines.items[position], viewer->tab);
}

void step_access(struct viewer *viewer, int amount)
{
    struct list *list = &viewer->lists[LIST_ACCESSES];
    if (!tab_is_detail(viewer->tab) || !current_access(viewer))
        return;
    list->selected = stepped(list->selected, amount, list->shown.count);
    viewer->document.is_written = false;
}

static void open_row(struct viewer *viewer, enum tab tab)
{
    const struct list *list = current_list(viewer);
    if (!list || !list->shown.count)
        return;
    struct table_row row = list_row(list, list->selected);
    if (row.line) {
        open_line(viewer, row.line, tab);
    } else if (row.rollup->findings.count == 1) {
        open_line(viewer, row.finding->lines.items[0], tab);
    } else {
        viewer->filters.within = row.rollup;
        viewer->filters.search[0] = '\0';
        refilter(viewer);
        go_to_tab(viewer, TAB_FINDINGS);
    }
}

static void open_in_pane(struct viewer *viewer)
{
    const struct rows *rows = current_rows(viewer);
    if (rows && rows->count && current_pane(viewer)->open)
        current_pane(viewer)->open(viewer);
}

void open_selection(struct viewer *viewer, int amount)
{
    (void)amount;
    if (viewer->shows_help)
        toggle_help(viewer, 0);
    else if (current_pane(viewer))
        open_in_pane(viewer);
    else if (viewer->tab == TAB_ACCESSES)
        viewer->previews_callers = !viewer->previews_callers;
    else if (viewer->tab == TAB_TIME)
        open_moments(viewer, 0);
    else if (viewer->tab == TAB_MAP)
        go_to_tab(viewer, TAB_ACCESSES);
    else
        open_row(viewer, TAB_MAP);
}

void open_details(struct viewer *viewer, int amount)
{
    (void)amount;
    viewer->shows_perf_columns = viewer->tab != TAB_ACCESSES || !viewer->shows_perf_columns;
    if (tab_is_detail(viewer->tab)) {
        restart_accesses(viewer);
        go_to_tab(viewer, TAB_ACCESSES);
    } else {
        open_row(viewer, TAB_ACCESSES);
    }
}

void go_back(struct viewer *viewer, int amount)
{
    (void)amount;
    if (viewer->shows_help)
        toggle_help(viewer, 0);
    else if (viewer->overlay)
        go_to_tab(viewer, viewer->tab);
    else if (tab_is_detail(viewer->tab))
        go_to_tab(viewer, viewer->came_from);
    else
        clear_filters(viewer, 0);
}

void leave_or_quit(struct viewer *viewer, int amount)
{
    if (viewer->shows_help || viewer->overlay || tab_is_detail(viewer->tab))
        go_back(viewer, amount);
    else
        quit_viewer(viewer, amount);
}

void quit_viewer(struct viewer *viewer, int amount)
{
    (void)amount;
    viewer->done = true;
}

void click(struct viewer *viewer, unsigned row, unsigned column)
{
    draw_viewer(viewer);
    for (unsigned tab = 0; row == 0 && tab < TAB_COUNT; tab++) {
        if (column < viewer->tab_ends[tab]) {
            go_to_tab(viewer, (enum tab)tab);
            return;
        }
    }
    struct rows *rows = current_rows(viewer);
    if (rows && row >= viewer->first_row && row < viewer->first_row + viewer->body_rows) {
        size_t index = rows->top + row - viewer->first_row;
        if (index == rows->selected)
            open_selection(viewer, 0);
        else if (index < rows->count)
            rows->selected = index;
        return;
    }
    struct list *list = current_list(viewer);
    if (!list || row + 1 < viewer->first_row || row >= viewer->first_row + viewer->body_rows)
        return;
    size_t position = list->top + row - viewer->first_row;
    if (row < viewer->first_row)
        sort_by(viewer, list, grid_column_at(&viewer->grid, column + viewer->shift));
    else if (position == list->selected)
        open_selection(viewer, 0);
    else if (position < list->shown.count)
        list->selected = position;
}
