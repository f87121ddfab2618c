/* Code on the screen: a finding's Source and Asm tabs, any function over a tab, and previews. */
#include <stdlib.h>

#include "report/findings/sections.h"
#include "report/findings/wording.h"
#include "tui/state.h"

static const struct pane code_pane;

static void open_view(struct viewer *viewer, struct code_view *view, const struct profile *profile,
                      const struct code_place *place)
{
    struct profile_scope scope = viewer_scope(viewer);
    code_sheet_open(&view->sheet, &scope, &viewer->view, profile, place);
    view->rows = (struct rows){0};
}

static void select_insn(struct code_view *view, size_t insn)
{
    view->rows.count = view->sheet.rows.count;
    view->rows.selected = code_sheet_row_of(&view->sheet, insn);
}

static size_t selected_insn(const struct code_view *view)
{
    const struct shown_insn *insn =
        view->sheet.width ? code_sheet_insn(&view->sheet, view->rows.selected) : NULL;
    return insn ? (size_t)(insn - view->sheet.listing.insns.items) : view->sheet.chosen;
}

static struct rows *lay_out(struct viewer *viewer, struct code_view *view)
{
    struct code_sheet *sheet = &view->sheet;
    if (sheet->width != viewer->page.width || sheet->shows_source != view->shows_source) {
        size_t insn = selected_insn(view);
        code_sheet_lay_out(sheet, view->shows_source, viewer->page.width);
        select_insn(view, insn);
        view->rows.top = SIZE_MAX; /* out of sight, so that the cursor comes to the middle */
    }
    viewer->out_of_memory |= sheet->failed;
    return &view->rows;
}

static void close_kept(struct kept_code *kept)
{
    code_sheet_free(&kept->view.sheet);
    kept->is_open = false;
}

static struct code_view *keep(struct viewer *viewer, struct kept_code *kept,
                              const struct code_place *place)
{
    bool has_costs = viewer->profile.is_made;
    if (kept->is_open && kept->has_costs == has_costs && !place_precedes(&kept->place, place) &&
        !place_precedes(place, &kept->place))
        return &kept->view;
    close_kept(kept);
    open_view(viewer, &kept->view, has_costs ? &viewer->profile.profile : NULL, place);
    kept->place = *place;
    kept->is_open = true;
    kept->has_costs = has_costs;
    return &kept->view;
}

/* In a finding, Source shows the user's own call of a library, and Asm the access itself. */
static struct code_view *current_view(struct viewer *viewer)
{
    if (viewer->overlay == &code_pane)
        return viewer->code;
    const struct access *access = current_access(viewer);
    bool shows_source = viewer->tab == TAB_SOURCE;
    if (!access)
        return NULL;
    viewer_profile(viewer);
    struct code_place place = {access->pid, access->time,
                               shows_source ? access_own_place(access).ip : access->ip};
    struct code_view *view = keep(viewer, &viewer->tab_code, &place);
    view->shows_source = shows_source;
    return view;
}

static struct rows *code_rows(struct viewer *viewer)
{
    struct code_view *view = current_view(viewer);
    return view ? lay_out(viewer, view) : NULL;
}

static void write_head(struct viewer *viewer, struct page *page)
{
    if (!viewer->overlay) {
        write_line_title(viewer);
        show_access_heading(page, current_access(viewer));
    }
    show_sheet_heading(page, &current_view(viewer)->sheet);
}

static void write_row(struct viewer *viewer, struct page *page, size_t index)
{
    show_sheet_row(page, &current_view(viewer)->sheet, index);
}

static void close_top_view(struct viewer *viewer)
{
    struct code_view *view = viewer->code;
    viewer->code = view->under;
    code_sheet_free(&view->sheet);
    free(view);
}

void open_code(struct viewer *viewer, uint32_t pid, uint64_t time, uint64_t ip)
{
    while (viewer->code && viewer->overlay != &code_pane)
        close_top_view(viewer);
    struct code_view *view = calloc(1, sizeof *view);
    viewer->out_of_memory |= !view;
    if (!view)
        return;
    open_view(viewer, view, viewer_profile(viewer), &(struct code_place){pid, time, ip});
    view->under = viewer->code;
    view->pane_under = viewer->overlay;
    viewer->code = view;
    viewer->overlay = &code_pane;
    viewer->shift = 0;
}

void open_hottest_code(struct viewer *viewer, const struct code_place *place)
{
    open_code(viewer, place->pid, place->time, place->ip);
    if (!viewer->out_of_memory)
        code_sheet_choose(&viewer->code->sheet, code_sheet_hottest(&viewer->code->sheet));
}

/* From a source line to its instructions, and from a branch to its target. */
static void follow(struct viewer *viewer)
{
    struct code_view *view = current_view(viewer);
    const struct function_listing *listing = &view->sheet.listing;
    const struct shown_insn *insn = code_sheet_insn(&view->sheet, view->rows.selected);
    uint64_t target = !insn ? 0 : view->shows_source ? insn->ip : insn->target;
    if (!target)
        tell(viewer, view->shows_source ? "This line has no instructions in this function."
                                        : "Enter follows a direct jump or call.");
    else if (view->shows_source && viewer->overlay)
        view->shows_source = false;
    else if (!view->shows_source &&
             listing->insns.items[listing_index(listing, target)].ip == target)
        select_insn(view, listing_index(listing, target));
    else
        open_code(viewer, listing->place.pid, listing->place.time, target);
}

static void switch_view(struct viewer *viewer, struct code_view *view)
{
    if (!viewer->overlay) {
        go_to_tab(viewer, view->shows_source ? TAB_ASSEMBLY : TAB_SOURCE);
        return;
    }
    if (!view->shows_source)
        code_sheet_choose(&view->sheet, selected_insn(view));
    view->shows_source = !view->shows_source;
    viewer->shift = 0;
}

static void edit_selected(struct viewer *viewer, const struct code_view *view)
{
    const struct code_sheet *sheet = &view->sheet;
    const struct shown_insn *insn = code_sheet_insn(sheet, view->rows.selected);
    if (view->shows_source && sheet->rows.count)
        edit_source(viewer, sheet->source->content.recorded, (uint32_t)view->rows.selected + 1);
    else
        edit_source(viewer, insn ? insn->code->own.file : NULL, insn ? insn->code->own.line : 0);
}

static bool press_in_code(struct viewer *viewer, struct press press)
{
    struct code_view *view = current_view(viewer);
    bool goes_back = press.key == 'q' || press.key == PRESS_ESCAPE || press.key == PRESS_BACKSPACE;
    if (goes_back && viewer->overlay) {
        viewer->overlay = view->pane_under;
        viewer->shift = 0;
        close_top_view(viewer);
    } else if (press.key == 'a') {
        switch_view(viewer, view);
    } else if (press.key == 'H') {
        select_insn(view, code_sheet_hottest(&view->sheet));
    } else if (press.key == 'e' && (viewer->overlay || !view->sheet.code->is_library)) {
        edit_selected(viewer, view);
    } else {
        return false;
    }
    return true;
}

void write_code_preview(struct viewer *viewer, struct page *page, const struct code_place *place,
                        unsigned rows)
{
    struct code_view *view = keep(viewer, &viewer->previewed_code, place);
    struct code_sheet *sheet = &view->sheet;
    size_t end = page->line_count + rows;
    view->shows_source = sheet->line_costs.count;
    lay_out(viewer, view);
    if (!page->line_count)
        page_heading(page, STYLE_NAME, say_place(page_draft(page), sheet->code, place->ip), NULL);
    show_sheet_trouble(page, sheet);
    size_t room = end - min_u64(page->line_count, end),
           chosen = code_sheet_row_of(sheet, sheet->chosen);
    for (size_t row = chosen - min_u64(chosen, room / 2);
         row < sheet->rows.count && page->line_count < end; row++) {
        show_sheet_row(page, sheet, row);
        page_end_line(page);
    }
}

void forget_code(struct viewer *viewer)
{
    while (viewer->code)
        close_top_view(viewer);
    close_kept(&viewer->tab_code);
    close_kept(&viewer->previewed_code);
    viewer->overlay = NULL;
}

#define CODE_PANE(title, keys)                                                                     \
    {                                                                                              \
        .name = (title), .hints = (keys), .rows = code_rows, .write_head = write_head,             \
        .write_row = write_row, .open = follow, .press = press_in_code                             \
    }

static const struct pane code_pane =
    CODE_PANE("Code", "Enter:follow a:source,_asm H:hottest e:edit /:search");
const struct pane source_pane =
    CODE_PANE("Source", "Enter:its_code H:hottest e:edit ,/.:other_access");
const struct pane assembly_pane =
    CODE_PANE("Asm", "Enter:follow H:hottest e:edit ,/.:other_access");
