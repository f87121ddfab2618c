#include "tui/list.h"

#include <stdlib.h>
#include <strings.h>

#include "base/arena.h"

enum {
    MEASURED_ROWS = 200,
};

static size_t row_count(const struct list *list)
{
    const struct analysis *analysis = list->view->analysis;
    const size_t counts[LIST_KINDS] = {analysis->findings.count, analysis->by_object.count,
                                       analysis->by_function.count, analysis->lines.count,
                                       list->line ? list->line->accesses.count : 0};
    return counts[list->kind];
}

static struct table_row row_at(const struct list *list, size_t index)
{
    const struct analysis *analysis = list->view->analysis;
    switch (list->kind) {
    case LIST_FINDINGS:
        return finding_row(analysis, index);
    case LIST_OBJECTS:
        return rollup_row(analysis->by_object.items, index);
    case LIST_FUNCTIONS:
        return rollup_row(analysis->by_function.items, index);
    case LIST_LINES:
        return line_row(analysis, analysis->lines.items[index], index);
    default:
        return access_row(analysis, list->line, index);
    }
}

struct table_row list_row(const struct list *list, size_t position)
{
    return row_at(list, list->shown.items[position]);
}

void list_free(struct list *list)
{
    VEC_FREE(&list->sorted);
    VEC_FREE(&list->shown);
    *list = (struct list){0};
}

bool list_start(struct list *list, enum list_kind kind, const struct view *view,
                const struct line *line, const struct column *columns, struct page *page)
{
    list_free(list);
    *list = (struct list){.kind = kind, .view = view, .line = line, .columns = columns};
    grid_start(&list->measured, view, columns, 1);
    size_t count = row_count(list);
    for (size_t i = 0; i < count; i++) {
        if (!VEC_PUSH(&list->sorted, (uint32_t)i))
            return false;
        if (i < MEASURED_ROWS) {
            struct table_row row = row_at(list, i);
            grid_measure(&list->measured, page, &row);
        }
    }
    /* The analysis comes sorted: accesses by offset, all else by cost. */
    list->measured.descending = kind != LIST_ACCESSES;
    for (; columns->kind != CELL_END; columns++)
        if (kind == LIST_ACCESSES ? columns->kind == CELL_OFFSET || columns->kind == CELL_HEX_OFFSET
                                  : columns->kind == CELL_SHARE)
            list->measured.sorted_by = columns;
    return true;
}

struct sort_key {
    double number;
    const char *text;
    uint32_t index;
    int direction;
};

static int by_key(const void *left, const void *right)
{
    const struct sort_key *a = left, *b = right;
    int order =
        a->text ? strcasecmp(a->text, b->text) : (a->number > b->number) - (a->number < b->number);
    return order ? (order > 0 ? a->direction : -a->direction) : compare_u64(a->index, b->index);
}

static bool fill_keys(const struct list *list, struct sort_key *keys, struct arena *arena,
                      struct page *page)
{
    const struct column *column = list->measured.sorted_by;
    for (uint32_t i = 0; i < list->sorted.count; i++) {
        struct table_row row = row_at(list, i);
        struct cell cell = cell_of(page, list->view, column, &row);
        keys[i] = (struct sort_key){cell.key, NULL, i, list->measured.descending ? -1 : 1};
        if (column_is_text(column) && !(keys[i].text = arena_strdup(arena, cell.text)))
            return false;
    }
    return true;
}

bool list_sort(struct list *list, const struct column *column, struct page *page)
{
    struct grid *grid = &list->measured;
    bool ascends = column_is_text(column) || column->kind == CELL_NUMBER ||
                   column->kind == CELL_OFFSET || column->kind == CELL_HEX_OFFSET;
    grid->descending = column == grid->sorted_by ? !grid->descending : !ascends;
    grid->sorted_by = column;
    struct arena arena = {0};
    struct sort_key *keys = arena_array(&arena, list->sorted.count + 1, sizeof *keys);
    bool done = keys && fill_keys(list, keys, &arena, page);
    if (done) {
        sort_items(keys, list->sorted.count, sizeof *keys, by_key);
        for (size_t i = 0; i < list->sorted.count; i++)
            list->sorted.items[i] = keys[i].index;
        list->shown.count = 0;
        list->is_filtered = false;
    }
    arena_free(&arena);
    return done;
}

void list_select_index(struct list *list, size_t index)
{
    list->selected = 0;
    for (size_t i = 0; i < list->shown.count; i++)
        if (list->shown.items[i] == index)
            list->selected = i;
}

bool list_filter(struct list *list, const struct filters *filters)
{
    size_t was = list->selected < list->shown.count ? list->shown.items[list->selected] : SIZE_MAX;
    bool all_pass = !filters_are_set(filters);
    list->shown.count = 0;
    VEC_EACH (index, &list->sorted) {
        if (!all_pass) {
            struct table_row row = row_at(list, *index);
            if (!row_passes(&row, list->kind, filters))
                continue;
        }
        if (!VEC_PUSH(&list->shown, *index))
            return false;
    }
    list_select_index(list, was);
    list->is_filtered = true;
    return true;
}

struct grid list_layout(struct list *list, unsigned height, struct page *page)
{
    size_t count = list->shown.count;
    list->top = min_u64(list->top, min_u64(list->selected, count > height ? count - height : 0));
    if (height && list->selected >= list->top + height)
        list->top = list->selected + 1 - height;
    for (size_t i = list->top; i < min_u64(count, list->top + height); i++) {
        struct table_row row = list_row(list, i);
        grid_measure(&list->measured, page, &row);
    }
    struct grid grid = list->measured;
    grid_fit(&grid, page);
    return grid;
}
