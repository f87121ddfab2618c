/* The full-screen viewer. */
#pragma once

#include "pipeline/series.h"
#include "report/view.h"

/* Where a live viewer gets one analysis after another. */
struct live_source {
    int fd;             /* readable when `receive` will not wait */
    const char *ending; /* set by `receive` once no more will come: a sentence that says why */
    struct installment first; /* the viewer takes it over */
    /* False if what came is nothing to show. */
    bool (*receive)(struct live_source *source, const struct auxc2c_analyze_options *options,
                    struct installment *installment);
    bool (*save)(struct live_source *source, const struct installment *installment,
                 const char *path, struct error *error);
};

struct viewer_request {
    struct auxc2c_recording *recording;
    struct auxc2c_analyze_options options;
    const char *itrace; /* as the user typed it, or NULL */
    struct view view;
    struct live_source *live; /* or NULL. With it, the viewer sets `recording` */
    bool shows_profile;       /* at first, whatever was found */
    const char *event;        /* to profile, or NULL */
    /* Set by the viewer. */
    bool had_nothing;  /* neither memory samples nor a profile, so it returned at once */
    bool started;      /* it had a terminal */
    int ending_signal; /* for the caller to raise again, once it has cleaned up; or 0 */
};

/*
 * Analyses the recording and lets the user browse it. `*analysis` is the one last shown, which the
 * caller frees. A live viewer leaves none.
 */
bool viewer_run(struct viewer_request *request, struct auxc2c_analysis **analysis,
                struct error *error);
