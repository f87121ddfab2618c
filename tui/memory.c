/* The Memory tab: the cache levels, then the data. */
#include "base/hash.h"
#include "tui/state.h"

static bool has_memory_samples(const struct viewer *viewer)
{
    struct metric metric;
    return metric_of_accesses(recording_of(viewer->request->recording), &metric);
}

static bool make_profile(struct viewer *viewer, void *context, struct error *error)
{
    struct profile_scope scope = viewer_scope(viewer);
    return memory_profile_make(&scope, context, error);
}

static void forget_memory(struct viewer *viewer)
{
    memory_profile_free(&viewer->memory.profile);
    viewer->memory.is_made = false;
    viewer->memory.level_count = 0;
}

static struct rows *memory_rows(struct viewer *viewer)
{
    struct memory_tab *tab = &viewer->memory;
    struct error error;
    if (tab->is_made)
        return &tab->rows;
    if (!with_progress(viewer, make_profile, &tab->profile, &error)) {
        forget_memory(viewer);
        tell(viewer, "No profile of memory: %s.", error.message);
        go_to_tab(viewer, TAB_FINDINGS);
        return NULL;
    }
    tab->is_made = true;
    for (enum served served = 0; served < SERVED_COUNT; served++)
        if (tab->profile.levels[served].samples)
            tab->levels[tab->level_count++] = served;
    tab->rows.count = tab->level_count ? tab->level_count + 1 + tab->profile.data.count : 0;
    return &tab->rows;
}

/* NULL for a level, and for the titles between the two parts. */
static const struct memory_data *data_at(const struct memory_tab *tab, size_t index)
{
    return index > tab->level_count ? &tab->profile.data.items[index - tab->level_count - 1] : NULL;
}

static void write_head(struct viewer *viewer, struct page *page)
{
    page_paragraph(page, STYLE_STRONG, 1,
                   say_memory_profile(page_draft(page), &viewer->memory.profile));
    put_memory_titles(page, "Served by; then the data", NULL);
    page_end_line(page);
}

static void write_row(struct viewer *viewer, struct page *page, size_t index)
{
    const struct memory_tab *tab = &viewer->memory;
    if (index < tab->level_count)
        put_level(page, tab->profile.levels, tab->levels[index], tab->profile.scan.cost);
    else if (index == tab->level_count)
        put_memory_titles(page, "Data", "Mostly in");
    else
        put_data(page, &tab->profile, data_at(tab, index), &data_at(tab, index)->sum);
}

/* The data that comes after `last` at a level, by cost; or NULL. */
static const struct memory_data *next_at_level(const struct memory_profile *profile,
                                               enum served served, const struct memory_data *last)
{
    const struct memory_data *best = NULL;
    VEC_EACH (data, &profile->data) {
        uint64_t cost = data->levels[served].cost, limit = last ? last->levels[served].cost : 0;
        if (cost && (!last || cost < limit || (cost == limit && data > last)) &&
            (!best || cost > best->levels[served].cost))
            best = data;
    }
    return best;
}

static void write_memory_preview(struct viewer *viewer, struct page *page, unsigned height)
{
    const struct memory_tab *tab = &viewer->memory;
    const struct memory_data *data = data_at(tab, tab->rows.selected);
    if (data) {
        page_heading(page, STYLE_NAME, data->name, NULL);
        show_levels(page, data->levels, tab->profile.scan.cost);
    } else if (tab->rows.selected < tab->level_count) {
        enum served served = tab->levels[tab->rows.selected];
        page_heading(page, STYLE_STRONG, served_label(served), NULL);
        while (page->line_count < height && (data = next_at_level(&tab->profile, served, data))) {
            put_data(page, &tab->profile, data, &data->levels[served]);
            page_end_line(page);
        }
    }
}

static uint64_t identify_row(struct viewer *viewer, size_t index)
{
    const struct memory_tab *tab = &viewer->memory;
    const struct memory_data *data = data_at(tab, index);
    return data                       ? hash_string(data->name)
           : index < tab->level_count ? tab->levels[index]
                                      : SERVED_COUNT;
}

static void open_data(struct viewer *viewer)
{
    const struct memory_data *data = data_at(&viewer->memory, viewer->memory.rows.selected);
    if (data)
        open_code(viewer, data->place.pid, data->place.time, data->place.ip);
}

const struct pane memory_pane = {
    .name = "Memory",
    .hints = "Enter:the_data's_code /:search Tab:next_tab",
    .is_offered = has_memory_samples,
    .rows = memory_rows,
    .write_head = write_head,
    .write_row = write_row,
    .write_preview = write_memory_preview,
    .open = open_data,
    .identify = identify_row,
    .forget = forget_memory,
};
