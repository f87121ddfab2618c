#include "report/tables/grid.h"

#include <string.h>

#include "base/text.h"

enum {
    USUAL_TEXT_WIDTH = 32, /* where nothing else limits it, unless --full-symbols */
    FAIR_TEXT_WIDTH = 40,  /* text is cut below this only when no column is left to drop */
    LEAST_TEXT_WIDTH = 8,
    ID_LIST_WIDTH = 24,
};

void grid_start(struct grid *grid, const struct view *view, const struct column *columns,
                unsigned indent)
{
    *grid = (struct grid){.view = view, .indent = indent};
    for (; columns->kind != CELL_END && grid->count < GRID_MAX_COLUMNS; columns++)
        if (column_is_shown(view, columns))
            grid->columns[grid->count++] =
                (struct grid_column){.spec = columns, .width = (unsigned)strlen(columns->title)};
}

void grid_measure(struct grid *grid, struct page *page, const struct table_row *row)
{
    for (struct grid_column *at = grid->columns; at < grid->columns + grid->count; at++) {
        const char *text = cell_of(page, grid->view, at->spec, row).text;
        unsigned width = page_measure(page, text);
        at->has_values |= *text && strcmp(text, "-") != 0;
        if (!column_is_text(at->spec) && !grid->view->full_symbols)
            width = (unsigned)min_u64(width, ID_LIST_WIDTH);
        at->width = (unsigned)max_u64(at->width, width);
    }
}

/* The table's width if no text were wider than `cap`. */
static unsigned width_with_cap(const struct grid *grid, unsigned cap)
{
    unsigned width = grid->indent;
    for (size_t i = 0; i < grid->count; i++) {
        const struct grid_column *at = &grid->columns[i];
        width +=
            (i ? GRID_GAP : 0) + (column_is_text(at->spec) && at->width > cap ? cap : at->width);
    }
    return width;
}

unsigned grid_width(const struct grid *grid)
{
    return width_with_cap(grid, UINT32_MAX);
}

static unsigned highest_drop(const struct grid *grid)
{
    unsigned highest = 0;
    for (size_t i = 0; i < grid->count; i++)
        if (grid->columns[i].spec != grid->sorted_by && grid->columns[i].spec->drop > highest)
            highest = grid->columns[i].spec->drop;
    return highest;
}

/* Drops those of rank `drop`, and those that may go and hold nothing. */
static void drop_columns(struct grid *grid, unsigned drop)
{
    size_t kept = 0;
    for (const struct grid_column *at = grid->columns; at < grid->columns + grid->count; at++)
        if (!at->spec->drop || at->spec == grid->sorted_by ||
            (at->has_values && at->spec->drop != drop))
            grid->columns[kept++] = *at;
    grid->count = kept;
}

/* The columns from `first` that share its group, and their width. */
static size_t group_end(const struct grid *grid, size_t first, unsigned *width)
{
    size_t end = first + 1;
    const char *group = grid->columns[first].spec->group;
    *width = grid->columns[first].width;
    while (group && end < grid->count && text_compare(grid->columns[end].spec->group, group) == 0)
        *width += GRID_GAP + grid->columns[end++].width;
    return end;
}

static void widen_for_headings(struct grid *grid)
{
    for (size_t i = 0, end; i < grid->count; i = end) {
        unsigned width;
        end = group_end(grid, i, &width);
        const char *group = grid->columns[i].spec->group;
        if (group && strlen(group) > width)
            grid->columns[i].width += (unsigned)strlen(group) - width;
    }
    for (struct grid_column *at = grid->columns; at < grid->columns + grid->count; at++)
        if (at->spec == grid->sorted_by)
            at->width = (unsigned)max_u64(at->width, strlen(at->spec->title) + 1);
}

void grid_fit(struct grid *grid, struct page *page)
{
    widen_for_headings(grid);
    unsigned cap = USUAL_TEXT_WIDTH;
    if (highest_drop(grid)) {
        drop_columns(grid, 0);
        /* The last column to go is worth more than the rest of a long name. */
        for (unsigned drop; (drop = highest_drop(grid)); drop_columns(grid, drop))
            if (width_with_cap(grid, drop > 1 ? FAIR_TEXT_WIDTH : 2 * LEAST_TEXT_WIDTH) <=
                page->width)
                break;
        for (cap = page->width; cap > LEAST_TEXT_WIDTH && width_with_cap(grid, cap) > page->width;)
            cap--;
    }
    for (struct grid_column *at = grid->columns; at < grid->columns + grid->count; at++)
        if (column_is_text(at->spec) && at->spec->kind != CELL_NODES && at->width > cap &&
            !grid->view->full_symbols)
            at->width = cap;
}

const struct column *grid_column_at(const struct grid *grid, unsigned position)
{
    unsigned end = grid->indent;
    for (size_t i = 0; i < grid->count; i++) {
        end += grid->columns[i].width + GRID_GAP;
        if (position + 1 < end)
            return grid->columns[i].spec;
    }
    return NULL;
}

bool grid_has_groups(const struct grid *grid)
{
    for (size_t i = 0; i < grid->count; i++)
        if (grid->columns[i].spec->group)
            return true;
    return false;
}

static void write_groups(const struct grid *grid, struct page *page)
{
    unsigned position = grid->indent, width;
    for (size_t i = 0, end; i < grid->count; i = end, position += width + GRID_GAP) {
        end = group_end(grid, i, &width);
        const char *group = grid->columns[i].spec->group;
        if (!group)
            continue;
        page_pad_to(page, position);
        page_printf(page, STYLE_FAINT, "%s ", group);
        if (position + width > page->column)
            page_repeat(page, STYLE_FAINT, page_glyph(page, GLYPH_RULE),
                        position + width - page->column);
    }
    if (page->column)
        page_end_line(page);
}

static void write_cell(const struct grid *grid, struct page *page, size_t index, enum style style,
                       const char *text)
{
    const struct grid_column *at = &grid->columns[index];
    enum alignment alignment = column_is_number(at->spec) ? ALIGN_RIGHT
                               : column_is_text(at->spec) ? ALIGN_NAME
                                                          : ALIGN_LEFT;
    page_pad_to(page, index ? page->column + GRID_GAP : grid->indent);
    page_fit(page, style, text, at->width, alignment);
}

void grid_heading(const struct grid *grid, struct page *page)
{
    write_groups(grid, page);
    for (size_t i = 0; i < grid->count; i++) {
        const struct column *column = grid->columns[i].spec;
        bool sorted = column == grid->sorted_by;
        struct buffer *title = page_draft(page);
        buffer_printf(title, "%s%s", column->title,
                      sorted ? page_glyph(page, grid->descending ? GLYPH_DOWN : GLYPH_UP) : "");
        write_cell(grid, page, i, sorted ? STYLE_STRONG : STYLE_FAINT, buffer_text(title));
    }
    page_end_line(page);
}

void grid_row(const struct grid *grid, struct page *page, const struct table_row *row)
{
    for (size_t i = 0; i < grid->count; i++) {
        struct cell cell = cell_of(page, grid->view, grid->columns[i].spec, row);
        write_cell(grid, page, i, cell.style, cell.text);
    }
    page_end_line(page);
}
