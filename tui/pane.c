/* Which tabs there are, and what all panes share. */
#include <string.h>

#include "tui/calls.h"
#include "tui/state.h"

const struct pane *tab_pane(enum tab tab)
{
    static const struct pane *const panes[TAB_COUNT] = {
        [TAB_CALLS] = &calls_pane,   [TAB_PROFILE] = &profile_pane,
        [TAB_MEMORY] = &memory_pane, [TAB_CALLERS] = &callers_pane,
        [TAB_SOURCE] = &source_pane, [TAB_ASSEMBLY] = &assembly_pane,
        [TAB_WAITS] = &waits_pane,
    };
    return panes[tab];
}

const char *tab_name(enum tab tab)
{
    static const char *const names[TAB_COUNT] = {
        [TAB_FINDINGS] = "Findings", [TAB_OBJECTS] = "Objects", [TAB_FUNCTIONS] = "Functions",
        [TAB_LINES] = "Lines",       [TAB_SUMMARY] = "Summary", [TAB_MAP] = "Map",
        [TAB_ACCESSES] = "Accesses", [TAB_TIME] = "Time",       [TAB_RIVALS] = "Rivals",
        [TAB_ADVICE] = "Advice"};
    return tab_pane(tab) ? tab_pane(tab)->name : names[tab];
}

size_t offered_tabs(const struct viewer *viewer, enum tab tabs[TAB_COUNT])
{
    size_t count = 0;
    for (enum tab tab = 0; tab < TAB_COUNT; tab++) {
        const struct pane *pane = tab_pane(tab);
        if (tab_is_detail(tab) == tab_is_detail(viewer->tab) &&
            (!pane || !pane->is_offered || pane->is_offered(viewer)))
            tabs[count++] = tab;
    }
    return count;
}

const struct pane *current_pane(const struct viewer *viewer)
{
    return viewer->shows_help ? NULL : viewer->overlay ? viewer->overlay : tab_pane(viewer->tab);
}

struct rows *current_rows(struct viewer *viewer)
{
    const struct pane *pane = current_pane(viewer);
    struct rows *rows = pane ? pane->rows(viewer) : NULL;
    if (rows && rows->selected >= rows->count)
        rows->selected = rows->count ? rows->count - 1 : 0;
    return rows;
}

void forget_panes(struct viewer *viewer)
{
    forget_code(viewer);
    for (enum tab tab = 0; tab < TAB_COUNT; tab++)
        if (tab_pane(tab) && tab_pane(tab)->forget)
            tab_pane(tab)->forget(viewer);
}

bool pane_find(struct viewer *viewer, const char *text)
{
    struct rows *rows = current_rows(viewer);
    struct page *page = &viewer->page;
    for (size_t step = 1; rows && step <= rows->count; step++) {
        size_t index = (rows->selected + step) % rows->count;
        current_pane(viewer)->write_row(viewer, page, index);
        page_end_line(page);
        bool is_found = line_has(page, buffer_text(&page->text), text);
        page_clear(page);
        if (is_found) {
            rows->selected = index;
            return true;
        }
    }
    return false;
}
