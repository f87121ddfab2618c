/* The full-screen viewer. */
#pragma once

#include "pipeline/handles.h"
#include "report/view.h"

struct viewer_request {
    struct auxc2c_recording *recording;
    struct auxc2c_analyze_options options;
    const char *itrace; /* as the user typed it, or NULL */
    struct view view;
    /* Set by the viewer. */
    bool started;      /* it had a terminal */
    int ending_signal; /* for the caller to raise again, once it has cleaned up; or 0 */
};

/*
 * Analyses the recording and lets the user browse it. `*analysis` is the one last shown, which the
 * caller frees. Returns at once if there are no memory samples.
 */
bool viewer_run(struct viewer_request *request, struct auxc2c_analysis **analysis,
                struct error *error);
