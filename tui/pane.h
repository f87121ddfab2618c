/*
 * A screen of rows with a cursor. The viewer moves, scrolls, searches and draws; the pane says what
 * the rows are. To add a tab, name it in enum tab and in the table in tui/pane.c.
 */
#pragma once

#include "tui/screen.h"

struct viewer;

struct rows {
    size_t count, selected, top;
    bool is_window; /* over more rows than can be counted */
};

/* Only `name`, `rows` and `write_row` must be set. */
struct pane {
    const char *name;  /* at most 7 letters, so that all tabs fit in 80 columns */
    const char *hints; /* for the last row: "Enter:open c:the_callers" */
    /* Whether the recording has anything for it. Asked at every key, so it must be cheap. */
    bool (*is_offered)(const struct viewer *viewer);
    /* Does the work on first use. Called before all below, which are not called if it gives NULL.
     */
    struct rows *(*rows)(struct viewer *viewer);
    /* The lines between the tabs and the rows. */
    void (*write_head)(struct viewer *viewer, struct page *page);
    /* One line, without its end. Only rows in sight, or being searched, are asked for. */
    void (*write_row)(struct viewer *viewer, struct page *page, size_t index);
    /* At most `height` lines about the selected row, in the lower half of the screen. */
    void (*write_preview)(struct viewer *viewer, struct page *page, unsigned height);
    /* Enter, or a click on the selected row. */
    void (*open)(struct viewer *viewer);
    /* Sees each key first. True if it took it. */
    bool (*press)(struct viewer *viewer, struct press press);
    /* What tells a row from the others in a later analysis too, so that it stays selected. */
    uint64_t (*identify)(struct viewer *viewer, size_t index);
    /* The analysis is about to be replaced or freed. */
    void (*forget)(struct viewer *viewer);
};
