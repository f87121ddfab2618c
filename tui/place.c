/* Finds the user's place again in a later analysis, where everything has another position. */
#include "base/hash.h"
#include "tui/state.h"

struct selection {
    bool is_set;
    uint64_t identity;
    size_t position, top;
};

static const struct line *same_line(const struct analysis *analysis, const struct line *earlier)
{
    VEC_EACH (finding, &analysis->findings) {
        if (strcmp(finding->id, earlier->finding->id) != 0)
            continue;
        for (size_t i = 0; i < finding->lines.count; i++)
            if (finding->lines.items[i]->address == earlier->address)
                return finding->lines.items[i];
        return finding->lines.items[0];
    }
    return NULL;
}

static const struct rollup *same_rollup(const struct viewer *viewer,
                                        const struct analysis *analysis)
{
    const struct rollup *earlier = viewer->filters.within;
    bool is_object = false;
    VEC_EACH (rollup, &viewer->view.analysis->by_object)
        is_object |= rollup == earlier;
    const struct rollup *rollups =
        is_object ? analysis->by_object.items : analysis->by_function.items;
    size_t count = is_object ? analysis->by_object.count : analysis->by_function.count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(rollups[i].name, earlier->name) == 0)
            return &rollups[i];
    return NULL;
}

bool has_place(const struct viewer *viewer, const struct analysis *analysis)
{
    if (tab_is_detail(viewer->tab))
        return same_line(analysis, viewer->line);
    return !viewer->filters.within || viewer->tab != TAB_FINDINGS || same_rollup(viewer, analysis);
}

static uint64_t identify_row(const struct list *list, size_t position)
{
    struct table_row row = list_row(list, position);
    if (list->kind == LIST_ACCESSES)
        return hash_combine(hash_combine(row.access->ip, row.access->offset), row.access->size);
    return hash_combine(hash_string(row.name), list->kind == LIST_LINES ? row.line->address : 0);
}

static struct selection selection_of(const struct list *list)
{
    bool has_row = list->selected < list->shown.count;
    return (struct selection){list->view, has_row ? identify_row(list, list->selected) : 0,
                              list->selected, list->top};
}

/* Columns of numbers only ever widen, so that they do not jump from side to side. */
static void restore_order(struct viewer *viewer, struct list *list, const struct grid *earlier)
{
    struct grid *grid = &list->measured;
    for (size_t i = 0; i < min_u64(grid->count, earlier->count); i++) {
        struct grid_column *column = &grid->columns[i];
        if (column->spec == earlier->columns[i].spec && !column_is_text(column->spec))
            column->width = (unsigned)max_u64(column->width, earlier->columns[i].width);
    }
    if (grid->sorted_by != earlier->sorted_by)
        viewer->out_of_memory |= !list_sort(list, earlier->sorted_by, &viewer->page);
    if (grid->descending != earlier->descending)
        viewer->out_of_memory |= !list_sort(list, earlier->sorted_by, &viewer->page);
}

/* If the row has gone, the one that has taken its position is selected. */
static void restore_selection(struct list *list, struct selection selection)
{
    size_t count = list->shown.count;
    list->top = selection.top;
    list->selected = min_u64(selection.position, count ? count - 1 : 0);
    for (size_t i = 0; i < count; i++)
        if (identify_row(list, i) == selection.identity)
            list->selected = i;
}

static struct selection selection_in_pane(struct viewer *viewer)
{
    const struct pane *pane = current_pane(viewer);
    const struct rows *rows = current_rows(viewer);
    if (!rows || !rows->count)
        return (struct selection){0};
    return (struct selection){true, pane->identify ? pane->identify(viewer, rows->selected) : 0,
                              rows->selected, rows->top};
}

static void restore_in_pane(struct viewer *viewer, struct selection selection)
{
    const struct pane *pane = current_pane(viewer);
    struct rows *rows = selection.is_set ? current_rows(viewer) : NULL;
    if (!rows)
        return;
    rows->selected = selection.position;
    rows->top = selection.top;
    for (size_t i = 0; pane->identify && i < rows->count; i++)
        if (pane->identify(viewer, i) == selection.identity)
            rows->selected = i;
}

void carry_place(struct viewer *viewer, struct auxc2c_recording *recording,
                 const struct analysis *analysis)
{
    struct selection in_pane = selection_in_pane(viewer);
    const struct viewer before = *viewer;
    const struct line *line = tab_is_detail(viewer->tab) ? same_line(analysis, viewer->line) : NULL;
    const struct rollup *within = viewer->filters.within ? same_rollup(viewer, analysis) : NULL;
    struct selection selections[LIST_KINDS];
    for (size_t kind = 0; kind < LIST_KINDS; kind++)
        selections[kind] = selection_of(&viewer->lists[kind]);
    selections[LIST_ACCESSES].is_set &= line != NULL;

    forget_analysis(viewer);
    viewer->request->recording = recording;
    viewer->view.analysis = analysis;

    viewer->tab = before.tab;
    viewer->line = line;
    viewer->filters.within = within;
    viewer->shows_help = before.shows_help;
    viewer->shift = before.shift;
    viewer->document.is_written = viewer->document.is_outdated = before.document.is_written;
    memcpy(viewer->detail_search, before.detail_search, sizeof viewer->detail_search);
    for (enum list_kind kind = 0; kind < LIST_KINDS; kind++) {
        if (!selections[kind].is_set)
            continue;
        restore_order(viewer, fresh_list(viewer, kind), &before.lists[kind].measured);
        restore_selection(fresh_list(viewer, kind), selections[kind]);
    }
    restore_in_pane(viewer, in_pane);
}
