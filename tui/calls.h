/* What the files of the Calls tab share. Its rows are a window that slides over the call tree. */
#pragma once

#include "pipeline/calls/tree.h"
#include "tui/state.h"

enum call_row_kind {
    CALL_ROW_THREAD,
    CALL_ROW_CALL,
    CALL_ROW_MOMENT, /* it follows the step at `position` */
};

struct call_row {
    uint64_t position; /* of the step into the call; 0 for a thread */
    uint32_t thread;
    uint32_t kind;
};

struct fold {
    struct call_row row;
    bool is_open;
};

/* One end of a handover, as a row in the tree. */
struct shown_moment {
    const struct line *line; /* NULL if there is none */
    size_t index;
    bool is_giver;
    struct call_row row;
};

struct call_view {
    struct call_tree *tree; /* NULL if it could not be built */
    struct error failure;
    struct rows rows;
    VEC(struct call_row) window;
    struct table folds; /* what the user has opened or closed */
    struct {
        uint32_t thread;
        uint64_t first, end;
    } unfolded; /* the steps whose calls are open unless `folds` says otherwise */
    struct shown_moment moment;
    char search[TYPED_SIZE];
    bool out_of_memory;
};

extern const struct pane calls_pane, moments_pane, moment_calls_pane;

/* call_rows.c */
static inline struct call_row selected_row(const struct call_view *view)
{
    return view->window.items[view->rows.selected];
}

bool row_has_inside(struct call_view *view, struct call_row row);
bool row_is_open(const struct call_view *view, struct call_row row);
/* The call or thread that it lies in; a thread gives itself. */
struct call_row row_around(struct call_view *view, struct call_row row);
/* 0 for a thread. */
uint32_t row_level(struct call_view *view, struct call_row row);
/* Opening goes on through every call that is the only one inside. */
void fold_row(struct call_view *view, struct call_row row, bool open);
void unfold_all_inside(struct call_view *view, struct call_row row);
/* Opens what hides the row, and moves the cursor to it. */
void show_row(struct call_view *view, struct call_row row);
void show_last_row(struct call_view *view);
/* Slides the window if the cursor has come near one of its ends. */
void keep_window(struct call_view *view);

/* call_text.c */
void write_calls_head(struct viewer *viewer, struct page *page);
void write_call_row(struct viewer *viewer, struct page *page, size_t index);
/* "1,204.031" for 1204031. */
const char *say_microseconds(struct buffer *out, uint64_t nanoseconds);
/* Microseconds from the trace's start, to the nanosecond; or branches, in a trace without time. */
const char *say_elapsed(struct buffer *out, const struct call_tree *tree, uint64_t time);

/* calls.c */
/* Builds the tree on first use. Without one, tells the user why and gives NULL. */
struct call_view *call_view_of(struct viewer *viewer);

/* moments.c */
/* "1001 receiver", as the line knows the thread. */
const char *say_holder(struct buffer *out, const struct line *line, const struct line_hold *hold);
/* "writes tally.sent, server.c:19". */
const char *say_hold(struct buffer *out, const struct line *line, const struct line_hold *hold);
/* Puts the cursor of the tree on that end of the line's handover. */
bool show_moment(struct viewer *viewer, const struct line *line, size_t index, bool is_giver);
