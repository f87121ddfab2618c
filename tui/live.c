/* The viewer on a series of analyses: when the next is shown, pausing and saving. */
#include <stdlib.h>
#include <time.h>

#include "report/findings/trends.h"
#include "tui/actions.h"

struct live_view {
    struct installment installment;
    struct trends trends;
};

struct live {
    struct live_source *source;
    struct live_view shown; /* its analysis is the viewer's */
    struct live_view held;  /* the latest, while it may not be shown; or empty */
    bool is_paused;
};

static void live_view_free(struct live_view *view)
{
    installment_free(&view->installment);
    trends_free(&view->trends);
}

static void hold(struct viewer *viewer, struct installment installment)
{
    struct live *live = viewer->live;
    const struct live_view *latest = live->held.installment.analysis ? &live->held : &live->shown;
    struct live_view next = {.installment = installment};
    viewer->out_of_memory |=
        !trends_follow(&next.trends, &latest->trends, analysis_of(installment.analysis));
    live_view_free(&live->held);
    live->held = next;
}

static void show_held(struct viewer *viewer)
{
    struct live *live = viewer->live;
    struct live_view earlier = live->shown;
    earlier.installment.analysis = viewer->analysis;
    live->shown = live->held;
    live->held = (struct live_view){0};
    viewer->analysis = live->shown.installment.analysis;
    live->shown.installment.analysis = NULL;
    carry_place(viewer, live->shown.installment.recording, analysis_of(viewer->analysis));
    live_view_free(&earlier);
}

static bool has_lost_place(const struct viewer *viewer)
{
    const struct auxc2c_analysis *held = viewer->live->held.installment.analysis;
    return held && !has_place(viewer, analysis_of(held));
}

static bool is_still(const struct viewer *viewer)
{
    return viewer->live->is_paused || viewer->prompt || viewer->overlay || has_lost_place(viewer);
}

bool live_begin(struct viewer *viewer, struct error *error)
{
    struct live *live = viewer->live = calloc(1, sizeof *live);
    if (!live)
        return FAIL_MEMORY(error);
    live->source = viewer->request->live;
    viewer->view.trends = &live->shown.trends;
    hold(viewer, live->source->first);
    live->source->first = (struct installment){0};
    show_held(viewer);
    return true;
}

void live_end(struct viewer *viewer)
{
    struct live *live = viewer->live;
    if (!live)
        return;
    live->shown.installment.analysis = viewer->analysis;
    viewer->analysis = NULL;
    live_view_free(&live->shown);
    live_view_free(&live->held);
    free(live);
}

struct press live_next_press(struct viewer *viewer)
{
    struct live *live = viewer->live;
    struct live_source *source = live->source;
    for (;;) {
        if (live->held.installment.analysis && !is_still(viewer))
            show_held(viewer);
        draw_viewer(viewer);
        struct press press = screen_read_beside(viewer->screen, source->ending ? -1 : source->fd);
        if (press.key)
            return press;
        struct installment installment;
        if (source->receive(source, &viewer->request->options, &installment))
            hold(viewer, installment);
        else if (source->ending)
            tell(viewer, "%s w saves this view, and Q quits.", source->ending);
    }
}

void write_live_state(const struct viewer *viewer, struct page *page)
{
    const struct live *live = viewer->live;
    const char *state = live->is_paused          ? "paused"
                        : has_lost_place(viewer) ? "gone now"
                        : live->source->ending   ? "ended"
                        : viewer->overlay        ? "held"
                                                 : NULL;
    double seconds = viewer->view.analysis->account.wall;
    page_printf(page, state ? STYLE_WARNING : STYLE_GOOD, " [%s, %.*f s]", state ? state : "live",
                seconds < 0.95, seconds);
    if (!viewer->shows_help)
        write_hints(page,
                    live->is_paused        ? "z:go_on w:save"
                    : live->source->ending ? "w:save"
                                           : "z:pause w:save",
                    page->width / 2);
}

void toggle_pause(struct viewer *viewer, int amount)
{
    (void)amount;
    viewer->live->is_paused = !viewer->live->is_paused;
}

void save_window(struct viewer *viewer, int amount)
{
    (void)amount;
    struct live *live = viewer->live;
    char path[TYPED_SIZE] = "";
    struct tm date;
    struct error error;
    strftime(path, sizeof path, "top-%Y%m%d-%H%M%S.data",
             localtime_r(&(time_t){time(NULL)}, &date));
    if (!ask(viewer, "Save as", path, NULL) || !*path)
        return;
    if (live->source->save(live->source, &live->shown.installment, path, &error))
        tell(viewer, "Saved. 'auxc2c report -i %s' opens it.", path);
    else
        tell(viewer, "Not saved: %s.", error.message);
}
