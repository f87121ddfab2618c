/* What the keys do. `amount` is the argument that the key's binding gives. */
#pragma once

#include "tui/state.h"

typedef void action(struct viewer *viewer, int amount);

enum typed_filter {
    FILTER_PROCESS,
    FILTER_THREAD,
    FILTER_BINARY,
};

/* movement.c */
action move_by_rows, move_by_half_pages, move_to_end, move_sideways;
action step_tab, step_line, step_access, open_selection, open_details, go_back, leave_or_quit,
    quit_viewer;
void choose_tab(struct viewer *viewer, unsigned number);
void click(struct viewer *viewer, unsigned row, unsigned column);

/* live.c */
action toggle_pause, save_window;

/* moments.c */
action open_moments;

/* actions.c */
action step_sort, start_search, repeat_or_cycle_nodes, cycle_verdict, ask_filter, clear_filters;
action toggle_full_symbols, toggle_help, open_editor, change_itrace, change_line_size, repaint;
void sort_by(struct viewer *viewer, struct list *list, const struct column *column);
