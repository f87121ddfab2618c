/* A screen: the tabs, a line of context, the body, and a line of keys. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"

#include "report/findings/overview.h"
#include "report/findings/sections.h"
#include "report/findings/wording.h"

#include "tui/state.h"

enum {
    BODY_START = 3,
    LEAST_ROWS = 7,
    LEAST_COLUMNS = 40,
    LEAST_PREVIEW = 7,
    PROGRESS_WIDTH = 40,
    WARNINGS_WIDTH = 14,
};

/* Draws up to `most` lines of the viewer's page, empties it, and returns how many. */
static unsigned put_page(struct viewer *viewer, unsigned row, unsigned most, unsigned shift,
                         enum line_look look)
{
    const char *line = buffer_text(&viewer->page.text);
    unsigned drawn = 0;
    for (; *line && drawn < most; drawn++)
        screen_draw(viewer->screen, row + drawn, &line, shift, look);
    page_clear(&viewer->page);
    return drawn;
}

static void put_line(struct viewer *viewer, unsigned row)
{
    put_page(viewer, row, 1, 0, LINE_NORMAL);
}

static void put_right(struct page *page, enum style style, const char *text)
{
    unsigned room = page_columns_left(page);
    if (page_measure(page, text) + 2 <= room)
        page_fit(page, style, text, room - 1, ALIGN_RIGHT);
}

static void draw_tabs(struct viewer *viewer)
{
    struct page *page = &viewer->page;
    enum tab tabs[TAB_COUNT];
    size_t count = offered_tabs(viewer, tabs), tight_width = 0;
    for (size_t i = 0; i < count; i++)
        tight_width += strlen(tab_name(tabs[i])) + 3;
    const char *gap = tight_width + count <= page->width ? " " : "";
    unsigned start = 0;
    memset(viewer->tab_ends, 0, sizeof viewer->tab_ends);
    for (size_t i = 0; i < count; i++) {
        start = tabs[i] == viewer->tab ? page->column : start;
        page_printf(page, STYLE_FAINT, " %zu ", i + 1);
        if (tabs[i] == viewer->tab || tight_width <= page->width)
            page_printf(page, STYLE_PLAIN, "%s%s", tab_name(tabs[i]), gap);
        viewer->tab_ends[tabs[i]] = page->column;
    }
    put_right(page, STYLE_FAINT, text_base_name(viewer->view.analysis->path));
    put_line(viewer, 0);
    if (!viewer->shows_help)
        screen_highlight(0, start, viewer->tab_ends[viewer->tab] - start);
}

void write_line_title(struct viewer *viewer)
{
    struct page *page = &viewer->page;
    const struct finding *finding = viewer->line->finding;
    char note[128];
    struct buffer *text = page_draft(page);
    if (finding->lines.count > 1)
        buffer_printf(text, "line %zu of %zu, ", line_position(viewer->line) + 1,
                      finding->lines.count);
    snprintf(note, sizeof note, "%s", say_cost(text, viewer->view.analysis, finding->share));
    page_heading(page, verdict_style(finding->verdict),
                 say_title(page_draft(page), viewer->view.analysis, finding), note);
}

/* The two rows under the tabs. */
static void draw_context(struct viewer *viewer, const struct list *list)
{
    struct page *page = &viewer->page;
    const struct analysis *analysis = viewer->view.analysis;
    struct filters filters = viewer->filters;
    if (tab_is_detail(viewer->tab)) {
        write_line_title(viewer);
        memcpy(filters.search, viewer->detail_search, sizeof filters.search);
        filters.verdict = 0;
        filters.within = NULL;
    } else {
        page_put(page, STYLE_PLAIN, " ");
        page_fit(page, STYLE_STRONG, say_headline(page_draft(page), analysis), page->width - 1,
                 ALIGN_LEFT);
    }
    put_line(viewer, 1);
    if (list && filters_are_set(&filters)) {
        page_put(page, STYLE_WARNING, " Only ");
        page_put(page, STYLE_WARNING, say_filters(page_draft(page), &filters));
        page_printf(page, STYLE_FAINT, ": %zu of %zu. c shows all.", list->shown.count,
                    list->sorted.count);
    } else if (!tab_is_detail(viewer->tab)) {
        page_put(page, STYLE_PLAIN, " ");
        unsigned room = page_columns_left(page) - (analysis->warnings.count ? WARNINGS_WIDTH : 0);
        page_fit(page, STYLE_FAINT, say_evidence(page_draft(page), analysis), room, ALIGN_LEFT);
        if (analysis->warnings.count)
            put_right(page, STYLE_WARNING,
                      say_count(page_draft(page), analysis->warnings.count, "warning"));
    }
    put_line(viewer, 2);
}

static void draw_list(struct viewer *viewer, struct list *list, unsigned rows)
{
    struct page *page = &viewer->page;
    unsigned heading_rows = grid_has_groups(&list->measured) ? 2 : 1, room = rows - heading_rows;
    unsigned height = room;
    if (room >= 2 * LEAST_PREVIEW)
        height = (unsigned)min_u64(max_u64(list->sorted.count, 1), room / 2);
    viewer->grid = list_layout(list, height, page);
    viewer->first_row = BODY_START + heading_rows;
    viewer->body_rows = height;
    viewer->body_width = grid_width(&viewer->grid);
    grid_heading(&viewer->grid, page);
    put_page(viewer, BODY_START, heading_rows, viewer->shift, LINE_NORMAL);
    for (unsigned i = 0; i < height && list->top + i < list->shown.count; i++) {
        struct table_row row = list_row(list, list->top + i);
        grid_row(&viewer->grid, page, &row);
        put_page(viewer, viewer->first_row + i, 1, viewer->shift,
                 list->top + i == list->selected ? LINE_SELECTED : LINE_NORMAL);
    }
    if (!list->shown.count) {
        page_put(page, STYLE_PLAIN, " Nothing matches.");
        put_line(viewer, viewer->first_row);
    } else if (height < room) {
        write_preview(viewer, list, room - height - 1);
        put_page(viewer, viewer->first_row + height + 1, room - height - 1, 0, LINE_NORMAL);
    }
}

static void draw_pane(struct viewer *viewer, const struct pane *pane, struct rows *rows)
{
    struct page *page = &viewer->page;
    if (pane->write_head)
        pane->write_head(viewer, page);
    viewer->first_row = 1 + put_page(viewer, 1, screen_rows() - 3, 0, LINE_NORMAL);
    unsigned room = screen_rows() - 1 - viewer->first_row, height = room;
    if (pane->write_preview && rows->count && room >= 2 * LEAST_PREVIEW)
        height = (unsigned)min_u64(rows->count, room / 2);
    /* A cursor that has jumped out of sight comes back in the middle. */
    if (rows->selected + 1 < rows->top || rows->selected > add_saturating(rows->top, height))
        rows->top = rows->selected - min_u64(rows->selected, height / 2);
    rows->top =
        min_u64(min_u64(rows->top, rows->selected), rows->count - min_u64(rows->count, height));
    if (rows->selected >= rows->top + height)
        rows->top = rows->selected + 1 - height;
    viewer->body_rows = height;
    viewer->body_width = 0;
    for (unsigned i = 0; i < height && rows->top + i < rows->count; i++) {
        pane->write_row(viewer, page, rows->top + i);
        viewer->body_width = (unsigned)max_u64(viewer->body_width, page->column);
        page_end_line(page);
        put_page(viewer, viewer->first_row + i, 1, viewer->shift,
                 rows->top + i == rows->selected ? LINE_SELECTED : LINE_NORMAL);
    }
    if (height < room) {
        pane->write_preview(viewer, page, room - height - 1);
        put_page(viewer, viewer->first_row + height + 1, room - height - 1, 0, LINE_NORMAL);
    }
}

static void draw_document(struct viewer *viewer, unsigned first_row)
{
    const struct document *document = &viewer->document;
    viewer->first_row = first_row;
    viewer->body_rows = screen_rows() - 1 - first_row;
    prepare_document(viewer, viewer->body_rows);
    viewer->body_width = document->widest;
    for (unsigned i = 0; i < viewer->body_rows && document->top + i < document->starts.count; i++) {
        size_t index = document->top + i;
        const char *line = buffer_text(&document->page.text) + document->starts.items[index];
        screen_draw(viewer->screen, first_row + i, &line, viewer->shift,
                    index + 1 == document->found ? LINE_SELECTED : LINE_NORMAL);
    }
}

/* Pairs of a key and what it does, the most useful first. */
static const char *hints_for(const struct viewer *viewer, const struct list *list)
{
    if (viewer->shows_help)
        return "q:close";
    if (current_pane(viewer))
        return viewer->overlay || tab_is_detail(viewer->tab) ? "q:back ?:help" : "q:quit ?:help";
    if (viewer->tab == TAB_ACCESSES)
        return "q:back ?:help Enter:callers e:edit d:perf's_columns Tab:next_tab </>:sort";
    if (tab_is_detail(viewer->tab))
        return viewer->line->finding->lines.count > 1
                   ? "q:back ?:help Tab:next_tab [/]:other_line e:edit /:search"
                   : "q:back ?:help Tab:next_tab e:edit /:search";
    return list ? "q:quit ?:help Enter:open /:search </>:sort v:verdict e:edit Tab:next_tab"
                : "q:quit ?:help Tab:next_tab L:line_size i:itrace";
}

void write_hints(struct page *page, const char *hints, unsigned width)
{
    while (*hints) {
        char hint[32];
        size_t size = strcspn(hints, " ");
        if (page->column + size + 2 > width)
            return;
        snprintf(hint, sizeof hint, "%.*s", (int)size, hints);
        for (char *gap; (gap = strchr(hint, '_'));)
            *gap = ' ';
        int key_size = (int)strcspn(hint, ":");
        page_printf(page, STYLE_STRONG, " %.*s", key_size, hint);
        page_printf(page, STYLE_FAINT, " %s ", hint + key_size + 1);
        hints += size + (hints[size] == ' ');
    }
}

static void draw_footer(struct viewer *viewer, const struct list *list, const struct rows *shown)
{
    const struct pane *pane = current_pane(viewer);
    struct page *page = &viewer->page;
    const struct document *document = &viewer->document;
    char place[64] = "";
    if (list && list->shown.count)
        snprintf(place, sizeof place, "%zu/%zu", list->selected + 1, list->shown.count);
    else if (shown && shown->count && !shown->is_window)
        snprintf(place, sizeof place, "%zu/%zu", shown->selected + 1, shown->count);
    else if (!list && !pane && document->starts.count > viewer->body_rows)
        snprintf(place, sizeof place, "%zu%%",
                 100 * (document->top + viewer->body_rows) / document->starts.count);
    if (viewer->prompt) {
        page_printf(page, STYLE_STRONG, " %s: ", viewer->prompt);
        page_put(page, STYLE_PLAIN, viewer->typed);
        unsigned cursor = page->column;
        put_line(viewer, screen_rows() - 1);
        screen_highlight(screen_rows() - 1, cursor, 1);
        return;
    }
    if (*viewer->message) {
        page_paragraph(page, STYLE_WARNING, 1, viewer->message);
        unsigned rows = (unsigned)min_u64(page->line_count, screen_rows());
        screen_erase_from(screen_rows() - rows);
        put_page(viewer, screen_rows() - rows, rows, 0, LINE_NORMAL);
        return;
    }
    unsigned width = page->width - (unsigned)strlen(place) - 2;
    if (viewer->live)
        write_live_state(viewer, page);
    write_hints(page, hints_for(viewer, list), width);
    if (pane && pane->hints)
        write_hints(page, pane->hints, width);
    put_right(page, STYLE_FAINT, place);
    put_line(viewer, screen_rows() - 1);
}

static bool start_drawing(struct viewer *viewer)
{
    screen_erase_from(0);
    viewer->page.width = screen_columns();
    if (screen_rows() >= LEAST_ROWS && screen_columns() >= LEAST_COLUMNS)
        return true;
    page_put(&viewer->page, STYLE_PLAIN, "Window too small");
    put_line(viewer, 0);
    screen_show();
    return false;
}

void draw_viewer(struct viewer *viewer)
{
    /* First, since it may draw a progress bar. */
    viewer->page.width = screen_columns();
    struct rows *rows = current_rows(viewer);
    if (!start_drawing(viewer))
        return;
    if (current_pane(viewer)) {
        draw_tabs(viewer);
        if (rows)
            draw_pane(viewer, current_pane(viewer), rows);
        draw_footer(viewer, NULL, rows);
        screen_show();
        return;
    }
    struct list *list = current_list(viewer);
    bool has_context = list || (tab_is_detail(viewer->tab) && !viewer->shows_help);
    draw_tabs(viewer);
    if (has_context)
        draw_context(viewer, list);
    if (list)
        draw_list(viewer, list, screen_rows() - 1 - BODY_START);
    else
        draw_document(viewer, has_context && viewer->tab != TAB_MAP ? BODY_START : BODY_START - 1);
    draw_footer(viewer, list, NULL);
    screen_show();
}

void draw_progress(struct viewer *viewer, const char *stage, uint64_t done, uint64_t total)
{
    struct page *page = &viewer->page;
    if (!start_drawing(viewer))
        return;
    unsigned left = (page->width - PROGRESS_WIDTH) / 2;
    double part = total ? (double)min_u64(done, total) / (double)total : 0;
    unsigned filled = (unsigned)(part * PROGRESS_WIDTH);
    page_pad_to(page, left);
    page_put(page, STYLE_STRONG, stage);
    if (total)
        page_printf(page, STYLE_PLAIN, "  %.0f%%", 100 * part);
    page_end_line(page);
    page_pad_to(page, left);
    page_repeat(page, STYLE_NAME, page_glyph(page, GLYPH_BAR), filled);
    page_repeat(page, STYLE_FAINT, page_glyph(page, GLYPH_DOT), PROGRESS_WIDTH - filled);
    page_end_line(page);
    page_pad_to(page, left);
    page_put(page, STYLE_FAINT, "q stops");
    put_page(viewer, screen_rows() / 2 - 2, 3, 0, LINE_NORMAL);
    screen_show();
}
