/* One table gives both what the keys do and the help screen. */
#include "tui/actions.h"

struct binding {
    uint32_t keys[3];
    int amount;
    action *run;       /* NULL for a line that only explains */
    const char *shown; /* the keys as the help names them; NULL if an earlier line covers them */
    const char *help;  /* without `shown`, a heading */
};

static const struct binding bindings[] = {
    {.help = "Moving"},
    {{PRESS_DOWN, 'j'}, 1, move_by_rows, "Up Down k j", "One row"},
    {{PRESS_UP, 'k'}, -1, move_by_rows, NULL, NULL},
    {{PRESS_WHEEL_DOWN}, 3, move_by_rows, NULL, NULL},
    {{PRESS_WHEEL_UP}, -3, move_by_rows, NULL, NULL},
    {{PRESS_PAGE_DOWN, ' ', WITH_CONTROL('f')},
     2,
     move_by_half_pages,
     "PgUp PgDn ^B ^F",
     "One page; ^U and ^D move half of one"},
    {{PRESS_PAGE_UP, WITH_CONTROL('b')}, -2, move_by_half_pages, NULL, NULL},
    {{WITH_CONTROL('d')}, 1, move_by_half_pages, NULL, NULL},
    {{WITH_CONTROL('u')}, -1, move_by_half_pages, NULL, NULL},
    {{PRESS_HOME, 'g'}, -1, move_to_end, "Home End g G", "To the top, to the bottom"},
    {{PRESS_END, 'G'}, 1, move_to_end, NULL, NULL},
    {{PRESS_LEFT, 'h'}, -1, move_sideways, "Left Right h l", "Sideways, then to the next tab"},
    {{PRESS_RIGHT, 'l'}, 1, move_sideways, NULL, NULL},
    {{'\t'}, 1, step_tab, "Tab 1-9", "The next tab, or a tab by its number"},
    {{PRESS_BACK_TAB}, -1, step_tab, NULL, NULL},
    {{PRESS_ENTER, '\r'}, 0, open_selection, "Enter", "Open; on an access, call chains or source"},
    {{'q'}, 0, leave_or_quit, "q Esc", "Back; from the top, q quits, and Q does anywhere"},
    {{PRESS_ESCAPE, PRESS_BACKSPACE}, 0, go_back, NULL, NULL},
    {{'Q', PRESS_HANG_UP}, 0, quit_viewer, NULL, NULL},
    {.shown = "Mouse", .help = "Click a tab, a heading or a row (again to open); scroll"},

    {.help = "Inside a finding"},
    {{'['}, -1, step_line, "[ ]", "Its previous or next cache line"},
    {{']'}, 1, step_line, NULL, NULL},
    {{','}, -1, step_access, ", .", "The previous or next access"},
    {{'.'}, 1, step_access, NULL, NULL},
    {{'e'}, 0, open_editor, "e", "Open $VISUAL or $EDITOR at the source line"},
    {{'m'}, 0, open_moments, "m", "The moments at which the line changed hands"},

    {.help = "In a trace's calls"},
    {.shown = "Enter + - *", .help = "Open or close a call; * opens all inside it"},
    {.shown = "u a", .help = "Up to the caller; the function's code"},
    {.shown = "/ n N", .help = "Find a call by name; the next, the previous"},
    {.shown = "x X", .help = "The next or previous gap"},
    {.shown = "t T @", .help = "The same time in the next or previous thread; another time"},
    {.shown = "[ ] o", .help = "The previous or next moment; its other thread"},

    {.help = "In the profile and in code"},
    {.shown = "c", .help = "The function's callers and callees"},
    {.shown = "< > E", .help = "By own or total cost; the next event"},
    {.shown = "a", .help = "Open the code; there, switch between source and instructions"},
    {.shown = "Enter H", .help = "Follow a jump or call; go to the costliest instruction"},

    {.help = "Sorting and filtering"},
    {{'<'}, -1, step_sort, "< > r", "Sort by the previous or next column; reverse"},
    {{'>'}, 1, step_sort, NULL, NULL},
    {{'r'}, 0, step_sort, NULL, NULL},
    {{'/'}, 0, start_search, "/", "Search: narrows a list; on a page, n finds the next"},
    {{'v'}, 0, cycle_verdict, "v", "Only one verdict, each in turn"},
    {{'p'}, FILTER_PROCESS, ask_filter, "p t b", "Only one process, thread, or binary or library"},
    {{'t'}, FILTER_THREAD, ask_filter, NULL, NULL},
    {{'b'}, FILTER_BINARY, ask_filter, NULL, NULL},
    {{'c'}, 0, clear_filters, "c", "Clear the search and the filters"},

    {.help = "As in perf c2c"},
    {{'d'}, 0, open_details, "d", "The line's accesses in perf's columns, or back to ours"},
    {{'n'}, 0, repeat_or_cycle_nodes, "n", "There, the next of the three node formats"},
    {{'s'}, 0, toggle_full_symbols, "s", "Names in full, or shortened"},

    {.help = "Analysing again"},
    {{'L'}, 0, change_line_size, "L", "With another line size"},
    {{'i'}, 0, change_itrace, "i", "With other --itrace options"},
    {{'?', PRESS_HELP}, 0, toggle_help, NULL, NULL},
    {{WITH_CONTROL('l')}, 0, repaint, NULL, NULL},
};

static const struct binding live_bindings[] = {
    {.help = "Live"},
    {{'z', 'P'}, 0, toggle_pause, "z", "Pause the screen, or go on; the sampling never pauses"},
    {{'w', 'S'}, 0, save_window, "w", "Save the seconds on the screen as a recording"},
};

static void run_bindings(struct viewer *viewer, const struct binding *list, size_t count,
                         uint32_t key)
{
    for (const struct binding *at = list; at < list + count; at++)
        for (size_t i = 0; i < COUNT_OF(at->keys); i++)
            if (at->keys[i] && at->keys[i] == key)
                at->run(viewer, at->amount);
}

void handle_press(struct viewer *viewer, struct press press)
{
    if (press.key == PRESS_RESIZE) {
        viewer->shift = 0;
        return;
    }
    viewer->message[0] = '\0';
    const struct pane *pane = current_pane(viewer);
    if (pane && pane->press && current_rows(viewer) && pane->press(viewer, press))
        return;
    if (press.key == PRESS_CLICK)
        click(viewer, press.row, press.column);
    if (press.key >= '1' && press.key <= '9')
        choose_tab(viewer, press.key - '0');
    run_bindings(viewer, bindings, COUNT_OF(bindings), press.key);
    if (viewer->live)
        run_bindings(viewer, live_bindings, COUNT_OF(live_bindings), press.key);
}

static void show_bindings(struct page *page, const struct binding *list, size_t count)
{
    enum {
        HELP_COLUMN = 20
    };
    for (const struct binding *at = list; at < list + count; at++) {
        if (at->shown) {
            page_printf(page, STYLE_NAME, "  %s", at->shown);
            page_paragraph(page, STYLE_PLAIN, HELP_COLUMN, at->help);
        } else if (at->help) {
            if (page->line_count)
                page_end_line(page);
            page_heading(page, STYLE_STRONG, at->help, NULL);
        }
    }
}

void show_help(struct page *page, bool is_live)
{
    if (is_live)
        show_bindings(page, live_bindings, COUNT_OF(live_bindings));
    show_bindings(page, bindings, COUNT_OF(bindings));
}
