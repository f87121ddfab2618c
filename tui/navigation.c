/* Where the user is: the tab, the open line and the lists. */
#include <string.h>

#include "tui/state.h"

struct list *fresh_list(struct viewer *viewer, enum list_kind kind)
{
    const struct column *columns[LIST_KINDS] = {
        finding_columns, rollup_columns, rollup_columns, line_columns,
        viewer->shows_perf_columns ? pareto_columns : access_columns};
    struct list *list = &viewer->lists[kind];
    if (!list->view)
        viewer->out_of_memory |=
            !list_start(list, kind, &viewer->view, viewer->line, columns[kind], &viewer->page);
    if (!list->is_filtered) {
        struct filters filters = viewer->filters;
        if (kind == LIST_ACCESSES)
            memcpy(filters.search, viewer->detail_search, sizeof filters.search);
        viewer->out_of_memory |= !list_filter(list, &filters);
    }
    return list;
}

struct list *current_list(struct viewer *viewer)
{
    if (viewer->shows_help || viewer->overlay || !viewer->view.analysis->findings.count)
        return NULL;
    if (viewer->tab == TAB_ACCESSES)
        return fresh_list(viewer, LIST_ACCESSES);
    return viewer->tab <= TAB_LINES ? fresh_list(viewer, (enum list_kind)viewer->tab) : NULL;
}

const struct access *current_access(struct viewer *viewer)
{
    bool in_detail = tab_is_detail(viewer->tab);
    struct list *list = in_detail ? fresh_list(viewer, LIST_ACCESSES) : current_list(viewer);
    if (list && list->shown.count)
        return list_row(list, list->selected).access;
    return in_detail ? costliest_access(viewer->line) : NULL;
}

void go_to_tab(struct viewer *viewer, enum tab tab)
{
    viewer->tab = tab;
    viewer->overlay = NULL;
    viewer->shows_help = false;
    viewer->shift = 0;
    viewer->document.is_written = false;
    if (*viewer->detail_search) {
        viewer->detail_search[0] = '\0';
        viewer->lists[LIST_ACCESSES].is_filtered = false;
    }
}

static void start_accesses(struct viewer *viewer, const struct access *selected)
{
    list_free(&viewer->lists[LIST_ACCESSES]);
    struct list *list = fresh_list(viewer, LIST_ACCESSES);
    if (selected)
        list_select_index(list, (size_t)(selected - viewer->line->accesses.items));
}

void restart_accesses(struct viewer *viewer)
{
    start_accesses(viewer, current_access(viewer));
    viewer->shift = 0;
}

void open_line(struct viewer *viewer, const struct line *line, enum tab tab)
{
    if (!tab_is_detail(viewer->tab))
        viewer->came_from = viewer->tab;
    viewer->line = line;
    go_to_tab(viewer, tab);
    start_accesses(viewer, costliest_access(line));
}

void refilter(struct viewer *viewer)
{
    for (size_t kind = 0; kind < LIST_KINDS; kind++)
        viewer->lists[kind].is_filtered = false;
    viewer->document.is_written = false;
}

void forget_analysis(struct viewer *viewer)
{
    for (size_t kind = 0; kind < LIST_KINDS; kind++)
        list_free(&viewer->lists[kind]);
    forget_panes(viewer);
    viewer->line = NULL;
    viewer->filters.within = NULL;
    go_to_tab(viewer, tab_is_detail(viewer->tab) ? viewer->came_from : viewer->tab);
}

size_t line_position(const struct line *line)
{
    size_t position = 0;
    while (position + 1 < line->finding->lines.count &&
           line->finding->lines.items[position] != line)
        position++;
    return position;
}
