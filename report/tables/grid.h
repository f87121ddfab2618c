/* Lays a table out: measure some rows, fit it to a width, then write the heading and any rows. */
#pragma once

#include "report/tables/cells.h"

enum {
    GRID_MAX_COLUMNS = 40,
    GRID_GAP = 2,
};

struct grid {
    const struct view *view;
    struct grid_column {
        const struct column *spec;
        unsigned width;
        bool has_values;
    } columns[GRID_MAX_COLUMNS];
    size_t count;
    unsigned indent;
    const struct column *sorted_by; /* marked in the heading; or NULL */
    bool descending;
};

void grid_start(struct grid *grid, const struct view *view, const struct column *columns,
                unsigned indent);
void grid_measure(struct grid *grid, struct page *page, const struct table_row *row);
/* Cuts text and drops columns to fit the page. A table with no column to drop stays wide. */
void grid_fit(struct grid *grid, struct page *page);
unsigned grid_width(const struct grid *grid);
/* The column at a position on the page, or NULL. */
const struct column *grid_column_at(const struct grid *grid, unsigned position);

bool grid_has_groups(const struct grid *grid);
/* One line, or two where columns have groups. */
void grid_heading(const struct grid *grid, struct page *page);
void grid_row(const struct grid *grid, struct page *page, const struct table_row *row);
