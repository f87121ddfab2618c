#include <stdlib.h>
#include <time.h>

#include "report/page/terminal.h"
#include "tui/state.h"

enum {
    QUIET_MS = 100,
    REDRAW_MS = 50,
    /* Keys that are typed ahead are handled without drawing, but not for longer than this. */
    MOST_UNDRAWN_KEYS = 64,
};

struct loading {
    struct viewer *viewer;
    uint64_t draw_at_ms;
    bool stopped;
};

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static bool show_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    struct loading *loading = context;
    struct viewer *viewer = loading->viewer;
    if (loading->stopped || now_ms() < loading->draw_at_ms)
        return !loading->stopped;
    loading->draw_at_ms = now_ms() + REDRAW_MS;
    draw_progress(viewer, stage, done, total);
    for (uint32_t key; !loading->stopped && (key = screen_read(viewer->screen, false).key);) {
        viewer->done |= key == PRESS_HANG_UP || key == 'Q';
        loading->stopped = viewer->done || key == 'q' || key == PRESS_ESCAPE;
    }
    return !loading->stopped;
}

static bool use_itrace(struct auxc2c_recording *handle, const char *text, struct error *error)
{
    struct itrace itrace;
    if (!itrace_parse(text, ITRACE_FOR_REPORT, &itrace, error))
        return false;
    itrace.ptwrite_addresses = recording_of(handle)->itrace.ptwrite_addresses;
    return handle_set_itrace(handle, &itrace, error);
}

bool with_progress(struct viewer *viewer,
                   bool (*work)(struct viewer *viewer, void *context, struct error *error),
                   void *context, struct error *error)
{
    struct recording *recording = recording_of(viewer->request->recording);
    struct loading loading = {.viewer = viewer, .draw_at_ms = now_ms() + QUIET_MS};
    struct progress outer = recording->progress;
    recording->progress = (struct progress){show_progress, &loading};
    bool done = work(viewer, context, error);
    recording->progress = outer;
    return done || (loading.stopped && FAIL(error, ERROR_CANCELLED, "the analysis was stopped"));
}

struct analysis_job {
    const char *itrace;
    const struct auxc2c_analyze_options *options;
    struct auxc2c_analysis *analysis;
};

static bool run_analysis(struct viewer *viewer, void *context, struct error *error)
{
    struct analysis_job *job = context;
    struct auxc2c_recording *handle = viewer->request->recording;
    struct auxc2c_error failure = {.size = sizeof failure};
    return (!job->itrace || use_itrace(handle, job->itrace, error)) &&
           (auxc2c_analyze(handle, job->options, &job->analysis, &failure) == AUXC2C_OK ||
            FAIL(error, ERROR_INPUT, "%s", failure.message));
}

/* Replaces the viewer's analysis on success. `itrace` NULL leaves the sources as they are. */
static bool analyse(struct viewer *viewer, const char *itrace,
                    const struct auxc2c_analyze_options *options, struct error *error)
{
    struct analysis_job job = {itrace, options, NULL};
    recording_of(viewer->request->recording)->lists_handovers = true;
    if (!with_progress(viewer, run_analysis, &job, error))
        return false;
    forget_analysis(viewer);
    auxc2c_analysis_free(viewer->analysis);
    viewer->analysis = job.analysis;
    viewer->view.analysis = analysis_of(job.analysis);
    return true;
}

void analyse_again(struct viewer *viewer, const char *itrace, uint32_t line_size)
{
    struct auxc2c_recording *handle = viewer->request->recording;
    struct auxc2c_analyze_options options = viewer->request->options;
    struct itrace before = recording_of(handle)->itrace;
    struct error error;
    if (line_size) {
        options.line_size = line_size;
        options.double_line = 0;
    }
    if (!analyse(viewer, itrace, &options, &error)) {
        tell(viewer, "Nothing has changed: %s", error.message);
        if (itrace && !viewer->done && !handle_set_itrace(handle, &before, &error))
            tell(viewer, "%s", error.message);
        return;
    }
    viewer->request->options = options;
    if (itrace)
        snprintf(viewer->itrace, sizeof viewer->itrace, "%s", itrace);
    tell(viewer, "Analysed again with %u-byte lines and --itrace=%s.",
         viewer->view.analysis->line_size, *viewer->itrace ? viewer->itrace : "M");
}

struct press next_press(struct viewer *viewer)
{
    struct press press = {0};
    if (++viewer->undrawn_keys < MOST_UNDRAWN_KEYS)
        press = screen_read(viewer->screen, false);
    if (press.key)
        return press;
    viewer->undrawn_keys = 0;
    if (viewer->live)
        return live_next_press(viewer);
    draw_viewer(viewer);
    return screen_read(viewer->screen, true);
}

static bool choose_first_tab(struct viewer *viewer, struct error *error)
{
    struct viewer_request *request = viewer->request;
    const struct recording *recording = recording_of(request->recording);
    const struct analysis *analysis = viewer->view.analysis;
    if (request->event && !metric_named(recording, request->event, &(struct metric){0}, error))
        return false;
    snprintf(viewer->profile.metric, sizeof viewer->profile.metric, "%s",
             request->event ? request->event : "");
    if (request->shows_profile || profile_leads(recording, analysis))
        go_to_tab(viewer, TAB_PROFILE);
    request->had_nothing = !analysis->source && !recording_traces_flow(recording) &&
                           !viewer_profile(viewer)->scan.samples;
    return true;
}

static bool browse(struct viewer *viewer, struct error *error)
{
    if (viewer->request->live ? !live_begin(viewer, error)
                              : !analyse(viewer, NULL, &viewer->request->options, error))
        return false;
    if (!viewer->live && !choose_first_tab(viewer, error))
        return false;
    if (viewer->request->had_nothing)
        return true;
    if (viewer->view.analysis->waits_lead)
        go_to_tab(viewer, TAB_WAITS);
    draw_viewer(viewer);
    while (!viewer->done && !viewer->out_of_memory && !page_failed(&viewer->page))
        handle_press(viewer, next_press(viewer));
    return viewer->done || FAIL_MEMORY(error);
}

bool viewer_run(struct viewer_request *request, struct auxc2c_analysis **analysis,
                struct error *error)
{
    struct viewer viewer = {
        .request = request, .view = request->view, .page.ascii = !terminal_takes_utf8()};
    snprintf(viewer.itrace, sizeof viewer.itrace, "%s", request->itrace ? request->itrace : "");
    viewer.screen = screen_open(error);
    if (!viewer.screen)
        return false;
    request->started = true;
    bool done = browse(&viewer, error);
    request->ending_signal = screen_close(viewer.screen);
    forget_analysis(&viewer);
    live_end(&viewer);
    document_free(&viewer.document);
    page_free(&viewer.page);
    *analysis = viewer.analysis;
    return done;
}
