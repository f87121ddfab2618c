/* Turns the words of the report options into what the analyzer and the renderers take. */
#pragma once

#include "cli/report_options.h"
#include "report/view.h"

/* One end of --time. */
struct time_limit {
    enum {
        MOMENT_OPEN,
        MOMENT_ON_CLOCK,    /* nanoseconds on the recording's clock */
        MOMENT_AFTER_START, /* nanoseconds after the first sample */
        MOMENT_PERCENT,     /* billionths of a percent of the recording's length */
    } kind;
    uint64_t value;
};

struct report_settings {
    struct auxc2c_analyze_options analyze; /* without its times */
    struct time_limit from, until;
    struct view view;
};

bool report_settings_parse(const struct report_options *options, struct report_settings *settings,
                           struct error *error);
/* Whether a moment depends on when the recording starts and ends. */
bool moment_is_relative(struct time_limit moment);
/* On the recording's clock; 0 for an open end. */
uint64_t moment_time(struct time_limit moment, uint64_t first_time, uint64_t last_time);
