/* The viewer's profiles. Each is made when it is first shown. */
#pragma once

#include "report/profile/code.h"
#include "report/profile/tables.h"
#include "tui/pane.h"

struct profile_tab {
    struct profile profile;
    bool is_made, by_total;
    char metric[128]; /* the one chosen, or "" */
    VEC(const struct profile_function *) order;
    struct rows rows;
    const struct profile_function *centre; /* whose callers and callees are shown */
    struct rows call_rows;
};

struct memory_tab {
    struct memory_profile profile;
    bool is_made;
    enum served levels[SERVED_COUNT]; /* those with samples, which are the first rows */
    size_t level_count;
    struct rows rows;
};

/* A sheet with its cursor. */
struct code_view {
    struct code_sheet sheet;
    struct rows rows;
    bool shows_source;
    struct code_view *under;       /* the view that led to it, or NULL */
    const struct pane *pane_under; /* or the overlay that did */
};

/* The code of a finding's access or of a frame, kept while the selection stays. */
struct kept_code {
    struct code_view view;
    struct code_place place;
    bool is_open, has_costs;
};

struct frame_row {
    const struct access *access;
    const struct call_chain *chain; /* NULL for the access's heading */
    size_t level;                   /* 0 is the access itself */
    bool starts_chain;
    double share;
};

struct callers_tab {
    const struct line *line;
    const struct access *chosen;
    VEC(struct frame_row) frames;
    struct rows rows;
};

extern const struct pane profile_pane, memory_pane, callers_pane, source_pane, assembly_pane;

struct profile_scope viewer_scope(const struct viewer *viewer);
/* Makes it if need be. It is empty if the user stopped that. */
const struct profile *viewer_profile(struct viewer *viewer);
/* `rows` lines of source around a place, or else of instructions. It never waits for a profile. */
void write_code_preview(struct viewer *viewer, struct page *page, const struct code_place *place,
                        unsigned rows);
/* Opens the code at its costliest instruction. */
void open_hottest_code(struct viewer *viewer, const struct code_place *place);
/* Opens $VISUAL or $EDITOR. */
void edit_source(struct viewer *viewer, const char *recorded, uint32_t number);
