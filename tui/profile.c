/* The Profile tab, and the callers and callees of one of its functions. */
#include "base/hash.h"
#include "report/findings/overview.h"
#include "tui/state.h"

struct profile_scope viewer_scope(const struct viewer *viewer)
{
    return (struct profile_scope){recording_of(viewer->request->recording),
                                  &viewer->request->options, namer_of(viewer->analysis)};
}

static int order_by_total(const void *first, const void *second)
{
    const struct profile_function *a = *(const struct profile_function *const *)first;
    const struct profile_function *b = *(const struct profile_function *const *)second;
    return a->cost.total != b->cost.total ? compare_u64(b->cost.total, a->cost.total)
                                          : (a > b) - (a < b);
}

static void sort_functions(struct viewer *viewer)
{
    struct profile_tab *tab = &viewer->profile;
    tab->order.count = 0;
    VEC_EACH (function, &tab->profile.functions)
        viewer->out_of_memory |= !VEC_PUSH(&tab->order, function);
    if (tab->by_total)
        sort_items(tab->order.items, tab->order.count, sizeof(void *), order_by_total);
    tab->rows.count = tab->order.count;
}

static bool make_profile(struct viewer *viewer, void *context, struct error *error)
{
    struct profile_tab *tab = context;
    struct profile_scope scope = viewer_scope(viewer);
    struct metric metric;
    bool is_chosen = *tab->metric && metric_named(scope.recording, tab->metric, &metric, error);
    struct profile_request request = {.metric = is_chosen ? &metric : NULL, .keeps_spots = true};
    return profile_make(&scope, &request, &tab->profile, error);
}

const struct profile *viewer_profile(struct viewer *viewer)
{
    struct profile_tab *tab = &viewer->profile;
    struct error error;
    if (tab->is_made)
        return &tab->profile;
    tab->is_made = true;
    if (!with_progress(viewer, make_profile, tab, &error)) {
        profile_free(&tab->profile);
        tell(viewer, "No profile: %s. E on its tab tries again.", error.message);
    }
    sort_functions(viewer);
    return &tab->profile;
}

static void forget_profile(struct viewer *viewer)
{
    struct profile_tab *tab = &viewer->profile;
    profile_free(&tab->profile);
    VEC_FREE(&tab->order);
    tab->is_made = false;
    tab->centre = NULL;
}

static struct rows *call_rows(struct viewer *viewer)
{
    struct profile_tab *tab = &viewer->profile;
    tab->call_rows.count = tab->centre->callers.count + 1 + tab->centre->callees.count;
    return &tab->call_rows;
}

/* NULL for the function itself, which stands between its callers and its callees. */
static const struct profile_call *call_at(const struct profile_function *centre, size_t index)
{
    size_t callers = centre->callers.count;
    return index < callers    ? &centre->callers.items[index]
           : index == callers ? NULL
                              : &centre->callees.items[index - callers - 1];
}

static void write_calls_head(struct viewer *viewer, struct page *page)
{
    struct buffer *title = page_draft(page);
    buffer_puts(title, "Callers and callees of ");
    page_heading(page, STYLE_STRONG, say_function(title, &viewer->profile.centre->name), NULL);
}

static void write_call(struct viewer *viewer, struct page *page, size_t index)
{
    const struct profile_tab *tab = &viewer->profile;
    const struct profile_call *call = call_at(tab->centre, index);
    if (call)
        put_call(page, &tab->profile, call, index < tab->centre->callers.count ? "from" : "calls");
    else
        put_call(page, &tab->profile,
                 &(struct profile_call){tab->centre, tab->centre->cost.own, {0}}, "itself");
}

static void write_call_preview(struct viewer *viewer, struct page *page, unsigned height)
{
    const struct profile_call *call =
        call_at(viewer->profile.centre, viewer->profile.call_rows.selected);
    if (call)
        write_code_preview(viewer, page, &call->site, height);
}

static void centre_on(struct viewer *viewer, const struct profile_function *function);

static void follow_call(struct viewer *viewer)
{
    const struct profile_tab *tab = &viewer->profile;
    const struct profile_call *call = call_at(tab->centre, tab->call_rows.selected);
    if (call)
        centre_on(viewer, call->function);
    else
        open_hottest_code(viewer, &tab->centre->place);
}

static bool press_in_calls(struct viewer *viewer, struct press press)
{
    const struct profile_tab *tab = &viewer->profile;
    const struct profile_call *call = call_at(tab->centre, tab->call_rows.selected);
    if (press.key != 'a')
        return false;
    if (call && tab->call_rows.selected < tab->centre->callers.count)
        open_code(viewer, call->site.pid, call->site.time, call->site.ip);
    else
        open_hottest_code(viewer, call ? &call->function->place : &tab->centre->place);
    return true;
}

static void centre_on(struct viewer *viewer, const struct profile_function *function)
{
    static const struct pane pane = {.name = "Callers",
                                     .hints = "Enter:go_there a:code /:search",
                                     .rows = call_rows,
                                     .write_head = write_calls_head,
                                     .write_row = write_call,
                                     .write_preview = write_call_preview,
                                     .open = follow_call,
                                     .press = press_in_calls};
    viewer->profile.centre = function;
    viewer->profile.call_rows = (struct rows){.selected = function->callers.count};
    viewer->overlay = &pane;
}

static struct rows *function_rows(struct viewer *viewer)
{
    viewer_profile(viewer);
    return &viewer->profile.rows;
}

static void write_head(struct viewer *viewer, struct page *page)
{
    const struct analysis *analysis = viewer->view.analysis;
    const struct profile *profile = &viewer->profile.profile;
    page_paragraph(page, STYLE_STRONG, 1, say_profile(page_draft(page), profile));
    if (!profile->scan.samples) {
        VEC_EACH (warning, &analysis->warnings)
            page_paragraph(page, STYLE_WARNING, 1, *warning);
        return;
    }
    page_put(page, STYLE_PLAIN, " ");
    page_put_name(page, STYLE_FAINT, say_headline(page_draft(page), analysis), page->width - 1);
    page_end_line(page);
    show_function_titles(page, profile, viewer->profile.by_total);
}

static void write_function(struct viewer *viewer, struct page *page, size_t index)
{
    put_function(page, &viewer->profile.profile, viewer->profile.order.items[index]);
}

static uint64_t identify_function(struct viewer *viewer, size_t index)
{
    struct function_name name = viewer->profile.order.items[index]->name;
    return hash_combine(hash_string(name.name), name.binary ? hash_string(name.binary) : 0);
}

static const struct profile_function *selected_function(const struct viewer *viewer)
{
    return viewer->profile.order.items[viewer->profile.rows.selected];
}

static void write_function_preview(struct viewer *viewer, struct page *page, unsigned height)
{
    show_calls(page, &viewer->profile.profile, selected_function(viewer), height - 1);
}

static void open_function(struct viewer *viewer)
{
    open_hottest_code(viewer, &selected_function(viewer)->place);
}

static void choose_next_metric(struct viewer *viewer)
{
    struct profile_tab *tab = &viewer->profile;
    const struct metric *now = &tab->profile.metric;
    metric_list metrics = {0};
    viewer->out_of_memory |= !metrics_list(recording_of(viewer->request->recording), &metrics);
    size_t next = 0;
    for (size_t i = 0; now->name && i < metrics.count; i++)
        if (strcmp(metrics.items[i].name, now->name) == 0)
            next = (i + 1) % metrics.count;
    if (now->name && metrics.count < 2) {
        tell(viewer, "The recording has no other event.");
    } else if (metrics.count) {
        snprintf(tab->metric, sizeof tab->metric, "%s", metrics.items[next].name);
        forget_code(viewer);
        forget_profile(viewer);
        tab->rows = (struct rows){0};
    }
    VEC_FREE(&metrics);
}

static bool press_in_profile(struct viewer *viewer, struct press press)
{
    struct profile_tab *tab = &viewer->profile;
    if (press.key == 'E') {
        choose_next_metric(viewer);
    } else if (press.key == '<' || press.key == '>') {
        tab->by_total = !tab->by_total && tab->profile.has_callers;
        tab->rows.selected = 0;
        sort_functions(viewer);
    } else if (press.key == 'a' && tab->rows.count) {
        open_function(viewer);
    } else if (press.key == 'c' && tab->rows.count) {
        centre_on(viewer, selected_function(viewer));
    } else {
        return false;
    }
    return true;
}

const struct pane profile_pane = {
    .name = "Profile",
    .hints = "Enter:code c:callers </>:own,_total E:event /:search",
    .rows = function_rows,
    .write_head = write_head,
    .write_row = write_function,
    .write_preview = write_function_preview,
    .open = open_function,
    .press = press_in_profile,
    .identify = identify_function,
    .forget = forget_profile,
};
