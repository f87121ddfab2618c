/* The viewer's lists. Only the rows in sight are ever formatted, so length costs nothing. */
#pragma once

#include "report/tables/grid.h"

enum list_kind {
    LIST_FINDINGS,
    LIST_OBJECTS,
    LIST_FUNCTIONS,
    LIST_LINES,
    LIST_ACCESSES,
    LIST_KINDS,
};

enum {
    TYPED_SIZE = 128,
};

/* Empty strings and zeros let everything pass. */
struct filters {
    char search[TYPED_SIZE], process[TYPED_SIZE], thread[TYPED_SIZE], binary[TYPED_SIZE];
    unsigned verdict;            /* enum verdict + 1 */
    const struct rollup *within; /* only the findings of this object or function */
};

struct list {
    enum list_kind kind;
    const struct view *view;
    const struct line *line; /* of LIST_ACCESSES */
    const struct column *columns;
    struct grid measured;        /* which also holds the sort order */
    VEC(uint32_t) sorted, shown; /* indexes into the analysis */
    size_t selected, top;        /* indexes into `shown` */
    bool is_filtered;            /* false when `shown` is out of date */
};

/* All that return bool fail only without memory. Starting a list anew keeps nothing. */
bool list_start(struct list *list, enum list_kind kind, const struct view *view,
                const struct line *line, const struct column *columns, struct page *page);
void list_free(struct list *list);
/* Sorting by the same column again turns the order round. */
bool list_sort(struct list *list, const struct column *column, struct page *page);
/* Keeps the selected row selected if it passes. */
bool list_filter(struct list *list, const struct filters *filters);

/* `position` is below `shown.count`. */
struct table_row list_row(const struct list *list, size_t position);
void list_select_index(struct list *list, size_t index);
/* Scrolls so that the selection is among `height` rows, and lays those rows out. */
struct grid list_layout(struct list *list, unsigned height, struct page *page);

bool row_passes(const struct table_row *row, enum list_kind kind, const struct filters *filters);
bool filters_are_set(const struct filters *filters);
const char *say_filters(struct buffer *out, const struct filters *filters);
