/* The Callers tab: a row for each frame of each access's call chains. */
#include <inttypes.h>

#include "report/findings/chains.h"
#include "report/findings/sections.h"
#include "report/findings/wording.h"
#include "tui/state.h"

static void add_frames(struct viewer *viewer, const struct access *access)
{
    const struct chain_format *format = &viewer->view.chains;
    struct callers_tab *tab = &viewer->callers;
    viewer->out_of_memory |= !VEC_PUSH(&tab->frames, (struct frame_row){.access = access});
    for (size_t i = 0; i < access->chains.count && (!format->limit || i < format->limit); i++) {
        const struct call_chain *chain = &access->chains.items[i];
        double share = cost_share(chain->samples, access->chained_samples);
        size_t depth = chain->callers.count;
        for (size_t step = 0; share >= format->least_share && step <= depth; step++) {
            size_t level = format->outermost_first ? depth - step : step;
            viewer->out_of_memory |=
                !VEC_PUSH(&tab->frames, (struct frame_row){access, chain, level, !step, share});
        }
    }
}

static void forget_callers(struct viewer *viewer)
{
    VEC_FREE(&viewer->callers.frames);
    viewer->callers = (struct callers_tab){0};
}

static struct rows *frame_rows(struct viewer *viewer)
{
    struct callers_tab *tab = &viewer->callers;
    const struct access *chosen = current_access(viewer);
    if (tab->line == viewer->line && tab->chosen == chosen)
        return &tab->rows;
    forget_callers(viewer);
    tab->line = viewer->line;
    tab->chosen = chosen;
    VEC_EACH (access, &viewer->line->accesses) {
        if (!access->chains.count)
            continue;
        tab->rows.selected = access == chosen ? tab->frames.count + 1 : tab->rows.selected;
        tab->rows.top = access == chosen ? tab->frames.count : tab->rows.top;
        add_frames(viewer, access);
    }
    tab->rows.count = tab->frames.count;
    return &tab->rows;
}

static const struct code_name *code_of(const struct frame_row *row)
{
    return chain_frame(row->access, row->chain, row->level).code;
}

static struct code_place place_of(const struct frame_row *row)
{
    uint64_t ip = chain_frame(row->access, row->chain, row->level).address - (row->level != 0);
    return (struct code_place){row->access->pid, row->access->time, ip};
}

static void write_head(struct viewer *viewer, struct page *page)
{
    write_line_title(viewer);
    if (!viewer->callers.frames.count)
        show_no_chains(page);
}

static void write_frame(struct viewer *viewer, struct page *page, size_t index)
{
    const struct chain_format *format = &viewer->view.chains;
    const struct frame_row *row = &viewer->callers.frames.items[index];
    uint64_t address = place_of(row).ip + (row->level != 0);
    if (!row->chain) {
        page_put(page, STYLE_STRONG, say_access(page_draft(page), row->access));
        return;
    }
    struct buffer *weight = page_draft(page);
    if (row->starts_chain)
        format->with_counts ? say_number(weight, row->chain->samples)
                            : say_share(weight, row->share);
    page_fit(page, STYLE_STRONG, buffer_text(weight), format->with_counts ? 12 : 6, ALIGN_RIGHT);
    page_put(page, STYLE_FAINT,
             row->starts_chain         ? "  "
             : format->outermost_first ? "  calls "
                                       : "  from ");
    page_put(page, code_of(row)->is_library ? STYLE_PLAIN : STYLE_NAME,
             say_place(page_draft(page), code_of(row), address));
    if (!code_function(code_of(row)) && code_of(row)->function_place)
        page_printf(page, STYLE_FAINT, ", in the function at %s",
                    strrchr(code_of(row)->function_place, '+') + 1);
    if (format->key == CHAIN_BY_ADDRESS)
        page_printf(page, STYLE_FAINT, " (0x%" PRIx64 ")", address);
}

static const struct frame_row *selected_frame(const struct viewer *viewer)
{
    return &viewer->callers.frames.items[viewer->callers.rows.selected];
}

static void write_frame_preview(struct viewer *viewer, struct page *page, unsigned height)
{
    struct code_place place = place_of(selected_frame(viewer));
    write_code_preview(viewer, page, &place, height);
}

static void open_frame(struct viewer *viewer)
{
    struct code_place place = place_of(selected_frame(viewer));
    open_code(viewer, place.pid, place.time, place.ip);
}

static bool press_on_frame(struct viewer *viewer, struct press press)
{
    if (press.key != 'e' || !viewer->callers.frames.count)
        return false;
    const struct code_frame *own = &code_of(selected_frame(viewer))->own;
    edit_source(viewer, own->file, own->line);
    return true;
}

const struct pane callers_pane = {
    .name = "Callers",
    .hints = "Enter:code e:edit ,/.:other_access Tab:next_tab /:search",
    .rows = frame_rows,
    .write_head = write_head,
    .write_row = write_frame,
    .write_preview = write_frame_preview,
    .open = open_frame,
    .press = press_on_frame,
    .forget = forget_callers,
};
