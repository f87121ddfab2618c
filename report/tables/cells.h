/* What the tables hold: every kind of row has one shape, and a column picks a value from it. */
#pragma once

#include "report/page/page.h"
#include "report/view.h"

/* What does not apply to a kind of row is NULL. */
struct table_row {
    size_t number;
    const char *name;
    double share;
    enum verdict verdict;
    uint64_t loads, stores;
    const struct finding *finding;
    const struct line *line;
    const struct access *access; /* itself, or the costliest example */
    const struct finding_field *field;
    const struct rollup *rollup;
    const struct counts *counts, *whole; /* percentages are of `whole` */
    const struct latencies *latencies;
};

struct table_row finding_row(const struct analysis *analysis, size_t index);
struct table_row field_row(const struct analysis *analysis, const struct finding *finding,
                           size_t index);
struct table_row line_row(const struct analysis *analysis, const struct line *line, size_t index);
struct table_row access_row(const struct analysis *analysis, const struct line *line, size_t index);
struct table_row rollup_row(const struct rollup *rollups, size_t index);

enum cell_kind {
    CELL_END,
    /* Numbers. */
    CELL_NUMBER,
    CELL_SHARE,
    CELL_LOADS,
    CELL_STORES,
    CELL_SUM,     /* of the counts in the column's `argument` */
    CELL_PERCENT, /* the same, as a share of the row's whole */
    CELL_METRIC_PERCENT,
    CELL_LATENCY, /* `argument` is the class */
    CELL_THREAD_COUNT,
    CELL_LINE_COUNT,
    CELL_FINDING_COUNT,
    CELL_CONTENDED_LOADS,
    CELL_CPU_COUNT,
    CELL_PHYSICAL_COUNT,
    CELL_OFFSET,
    CELL_SIZE,
    CELL_ADDRESS,
    CELL_HEX_OFFSET,
    CELL_IP,
    /* Words that sort by a number. */
    CELL_BAR,
    CELL_TREND,
    CELL_VERDICT,
    CELL_CONFIDENCE,
    CELL_USE,
    CELL_USERS,
    CELL_HOME_NODES,
    CELL_PIDS,
    CELL_TIDS,
    CELL_CPUS,
    /* Text that sorts as text, and may be cut to fit. */
    CELL_NAME,
    CELL_TYPE,
    CELL_PLACE,
    CELL_SYMBOL,
    CELL_BINARY,
    CELL_SOURCE,
    CELL_NODES,
    CELL_FIRST_FINDING,
};

/* What a column needs in order to be shown. */
enum column_need {
    NEED_LEVELS = 1 << 0,
    NEED_HITM = 1 << 1,
    NEED_PEER = 1 << 2,
    NEED_MEASURED = 1 << 3,
    NEED_PID = 1 << 4,
    NEED_TID = 1 << 5,
    NEED_IP = 1 << 6,
    NEED_SOURCE = 1 << 7,
    NEED_TRENDS = 1 << 8,
    NEED_NO_TRENDS = 1 << 9,
};

struct column {
    const char *title;
    enum cell_kind kind;
    unsigned drop; /* a table that is too wide drops the highest first; 0 always stays */
    unsigned needs;
    uint64_t argument;
    const char *group; /* a heading over neighbouring columns, or NULL */
};

struct cell {
    const char *text; /* in the page's draft; not yet escaped */
    double key;
    enum style style;
};

static inline bool column_is_number(const struct column *column)
{
    return column->kind < CELL_BAR;
}

static inline bool column_is_text(const struct column *column)
{
    return column->kind >= CELL_NAME;
}

bool column_is_shown(const struct view *view, const struct column *column);
struct cell cell_of(struct page *page, const struct view *view, const struct column *column,
                    const struct table_row *row);

/* Each ends with CELL_END. */
extern const struct column finding_columns[], field_columns[], access_columns[], rollup_columns[];
extern const struct column plain_field_columns[], line_columns[], pareto_columns[];
