/* The Waits tab, and the waiters and holders of one wait. */
#include "report/findings/waits.h"

#include "base/hash.h"
#include "report/findings/overview.h"
#include "tui/state.h"

static bool has_waits(const struct viewer *viewer)
{
    return viewer->view.analysis->waits.count || viewer->tab == TAB_WAITS;
}

static struct rows *wait_rows(struct viewer *viewer)
{
    viewer->wait_rows.count = viewer->view.analysis->waits.count;
    return &viewer->wait_rows;
}

/* A live view may have lost the wait that was open. */
static const struct wait *selected_wait(const struct viewer *viewer)
{
    wait_span waits = viewer->view.analysis->waits;
    return viewer->wait_rows.selected < waits.count ? &waits.items[viewer->wait_rows.selected]
                                                    : NULL;
}

static struct rows *party_rows(struct viewer *viewer)
{
    const struct wait *wait = selected_wait(viewer);
    viewer->party_rows.count = wait ? wait->waiters.count + wait->holders.count : 0;
    return &viewer->party_rows;
}

static void write_parties_head(struct viewer *viewer, struct page *page)
{
    if (selected_wait(viewer))
        show_wait_heading(page, selected_wait(viewer));
}

static void write_party(struct viewer *viewer, struct page *page, size_t index)
{
    put_party_row(page, selected_wait(viewer), index);
}

static void open_party(struct viewer *viewer)
{
    if (!party_rows(viewer)->count)
        return;
    const struct wait_party *party =
        wait_party_at(selected_wait(viewer), viewer->party_rows.selected);
    open_code(viewer, party->pid, party->time, party->ip);
}

static void open_wait(struct viewer *viewer)
{
    static const struct pane pane = {.name = "Parties",
                                     .hints = "Enter:code /:search",
                                     .rows = party_rows,
                                     .write_head = write_parties_head,
                                     .write_row = write_party,
                                     .open = open_party};
    viewer->party_rows = (struct rows){0};
    viewer->overlay = selected_wait(viewer) ? &pane : NULL;
}

static void write_head(struct viewer *viewer, struct page *page)
{
    page_put(page, STYLE_PLAIN, " ");
    page_put_name(page, STYLE_STRONG, say_headline(page_draft(page), viewer->view.analysis),
                  page->width - 1);
    page_end_line(page);
    page_end_line(page);
}

static void write_wait(struct viewer *viewer, struct page *page, size_t index)
{
    put_wait_row(page, &viewer->view.analysis->waits.items[index]);
}

static void write_wait_preview(struct viewer *viewer, struct page *page, unsigned height)
{
    enum {
        ROOMY = 16
    };
    if (!selected_wait(viewer))
        return;
    page->is_dense = height < ROOMY;
    show_wait_body(page, &viewer->view, selected_wait(viewer), false);
    page->is_dense = false;
}

static uint64_t identify_wait(struct viewer *viewer, size_t index)
{
    return hash_string(viewer->view.analysis->waits.items[index].id);
}

const struct pane waits_pane = {.name = "Waits",
                                .hints = "Enter:waiters_and_holders /:search",
                                .is_offered = has_waits,
                                .rows = wait_rows,
                                .write_head = write_head,
                                .write_row = write_wait,
                                .write_preview = write_wait_preview,
                                .open = open_wait,
                                .identify = identify_wait};
