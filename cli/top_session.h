/* A running `top`: the recorder's windows, analysed and handed to the viewer or printed. */
#pragma once

#include "cli/profile_folder.h"
#include "cli/record_options.h"
#include "cli/report_settings.h"
#include "collect/live/feed.h"

struct top_options {
    struct record_options record;
    struct report_options report;
    double window, interval;
    struct profile_folder profiles;
};

/* Returns the exit status. */
int top_session_run(const struct top_options *options, const struct record_request *request,
                    const struct feed_settings *feeding, const struct report_settings *settings);
